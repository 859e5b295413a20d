"""The command line: that of ansible-playbook, and two options more."""

from __future__ import annotations

from typing import Any

from ansible.cli.playbook import PlaybookCLI


class Options(PlaybookCLI):
    def init_parser(self) -> None:
        super().init_parser()
        self.parser.add_argument(
            "--apply", action="store_true", help="run the playbook for real, on a converged site, and not in check mode"
        )
        self.parser.add_argument("--json", action="store_true", help="print the report as one JSON object")

    def post_process_args(self, options: Any) -> Any:
        if options.apply and options.check:
            self.parser.error("--apply and --check contradict each other")
        options.check = not options.apply
        return super().post_process_args(options)
