"""A callback that gives a play ours where its target names one of the builtin strategies, as many do."""

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "swap_strategy"

    def v2_playbook_on_play_start(self, play):
        name = play.strategy.removeprefix("ansible.builtin.")
        if name in ("linear", "free", "host_pinned"):
            play.strategy = f"hopstack.core.{name}"
