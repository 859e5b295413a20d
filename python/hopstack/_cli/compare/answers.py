"""Asks the user each question once. The first run asks as Ansible does, and the later ones are given the answers."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from ansible.utils.display import Display

from hopstack._compat import commands
from hopstack._compat.patches import Patches

from .channel import Answered, Asking, Orders
from .options import Options


@contextlib.contextmanager
def _on_terminal(keyboard: int, screen: int) -> Iterator[None]:
    """A run has no input, and its output is not shown, except while it asks."""
    with contextlib.ExitStack() as stack:
        for descriptor, stream, lent in ((0, None, keyboard), (1, sys.stdout, screen), (2, sys.stderr, screen)):
            own = os.dup(descriptor)
            stack.callback(os.close, own)
            stack.callback(os.dup2, own, descriptor)
            if stream:
                stream.flush()
                stack.callback(stream.flush)
            os.dup2(lent, descriptor)
        yield


def install(patches: Patches, orders: Orders, send: Callable[[object], None]) -> None:
    main_process, asked, asking = os.getpid(), Counter[str](), threading.Lock()

    def once(original: Callable[..., Any], is_method: bool = False) -> Callable[..., Any]:
        def ask(*args: Any, **kwargs: Any) -> Any:
            # A worker passes its question to the main process. A `pause` with a time limit asks nothing.
            # `vars_prompt` asks by way of `prompt`.
            if os.getpid() != main_process or asking.locked() or kwargs.get("seconds") is not None:
                return original(*args, **kwargs)
            subject = f"{original.__name__} {args[is_method:]} {kwargs}"
            asked[subject] += 1
            question = f"{subject} {asked[subject]}"
            if question in orders.answers:
                return orders.answers[question]
            send(Asking())
            start = time.monotonic()
            with asking, _on_terminal(*orders.terminal):
                answer = original(*args, **kwargs)
            send(Answered(question, answer, time.monotonic() - start))
            return answer

        return ask

    # A password's file may be a pipe, or a script that asks in its turn.
    commands.wrap_password_files(patches, functools.partial(once, is_method=True))
    patches.wrap(Options, "ask_passwords", lambda original: staticmethod(once(original)))
    for name in ("prompt", "do_var_prompt", "prompt_until"):
        patches.wrap(Display(), name, once)
