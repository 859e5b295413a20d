"""A command, `hopstack` by default, on a real terminal."""

import os
import select
import subprocess
import termios

from .waiting import wait_for


class Terminal:
    def __init__(self, programs, *words, program="hopstack", **options):
        self.keyboard, self.device = os.openpty()
        termios.tcsetwinsize(self.device, (24, 91))
        self.settings = termios.tcgetattr(self.device)
        self.screen = self.shown = ""
        argv = ["setsid", "--ctty", *programs.lab.argv("run", program, *words)]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.device)
        self.process = subprocess.Popen(argv, **streams, **programs.options(**options))

    def type(self, keys):
        os.write(self.keyboard, keys.encode())

    def expect(self, text):
        def is_shown():
            while select.select([self.keyboard], [], [], 0)[0]:
                more = os.read(self.keyboard, 65536).decode(errors="replace")
                self.screen, self.shown = self.screen + more, self.shown + more
            return text in self.screen

        wait_for(is_shown, 60)
        self.screen = self.screen.partition(text)[2]

    def answer(self, prompt, text):
        """A prompt drops what was typed when it changes the terminal's settings, which `pause` does after it asks."""
        self.expect(prompt)
        wait_for(lambda: termios.tcgetattr(self.device) != self.settings, 60)
        self.type(text + "\r")

    def finish(self):
        status = self.process.wait(30)
        assert termios.tcgetattr(self.device) == self.settings
        return status

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.keyboard)
        os.close(self.device)
