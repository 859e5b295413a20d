"""Uses the connection with nothing around it: `put: [from, to]`, `fetch: [from, to]` or `run: command`."""

import os

from ansible.plugins.action import ActionBase


class ActionModule(ActionBase):
    TRANSFERS_FILES = True

    def run(self, tmp=None, task_vars=None):
        result, args = super().run(tmp, task_vars), self._task.args
        directory = self._connection._shell.tmpdir
        try:
            if put := args.get("put"):
                self._connection.put_file(put[0], os.path.join(directory, put[1]))
            if fetch := args.get("fetch"):
                self._connection.fetch_file(*fetch)
            if run := args.get("run"):
                arguments = {"_raw_params": run, "_uses_shell": True}
                result |= self._execute_module("ansible.legacy.command", arguments, task_vars=task_vars)
            return result
        finally:
            self._remove_tmp_path(directory)
