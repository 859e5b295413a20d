"""Random playbooks whose result does not depend on timing, and a callback that records each host's events."""

import json
import random
from pathlib import Path

HOSTS = ("one", "two", "three", "four")
NAMES = ("alpha", "beta", "gamma", "delta")
INVENTORY = """
[odd]
one alpha=inventory number=1
three number=3
[odd:vars]
delta=inventory-group
[even]
two number=2
four beta="{{ inventory_hostname }}-templated" number=4
[all:vars]
"""
LOCAL = """
ansible_connection=local
ansible_python_interpreter="{{ ansible_playbook_python }}"
"""
# These read each other, and the NAMES, which every level of precedence may set.
CHAINED = {
    "link": ["{{ alpha | default('none') }}", {"inner": "{{ beta | default(gamma | default(0)) }}"}],
    "chain": "{{ link[1].inner }}/{{ link | first }}/{{ delta is defined }}",
    "layered": "all",
    "relayed": "<{{ counted }}>",
}
# What these do to other hosts depends on how far each has come, unless the hosts keep in step.
IN_STEP_ONLY = ("flat_run_once", "flat_delegated_fact", "flat_add_host", "flat_clear_facts")
RECORDER = """
import json, os
from ansible.plugins.callback import CallbackBase

KEPT = ("changed", "failed", "skipped", "msg", "stdout", "rc", "item", "attempts")

class CallbackModule(CallbackBase):
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NEEDS_ENABLED = False

def write(*event):
    with open(os.environ["EVENTS"], "a") as log:
        print(json.dumps(event, default=str), file=log)

def recorder(event):
    def record(self, result, *args, **kwargs):
        write(result._host.name, event, result._task.get_name(), {key: result._result.get(key) for key in KEPT})
    return record

for event in ("on_ok", "on_failed", "on_skipped", "item_on_ok", "item_on_failed", "item_on_skipped", "retry"):
    setattr(CallbackModule, "v2_runner_" + event, recorder(event))
CallbackModule.v2_playbook_on_notify = lambda self, handler, host: write(host.name, "notify", handler.get_name())
CallbackModule.v2_playbook_on_stats = lambda self, stats: [write(h, stats.summarize(h)) for h in stats.processed]
CallbackModule.v2_runner_on_start = lambda self, host, task: write(host.name, "start", task.get_name())
"""


def own(name):
    return f"{name} | default('unset')"


class Generator:
    """A task either writes, and reads its own host alone, or reads every host and writes nothing.

    Where the hosts do not keep in step, as under `free`, a task reads and writes its own host alone.
    """

    def __init__(self, seed, directory: Path, in_step=True):
        self.in_step = in_step
        self.random = random.Random(seed)
        self.directory = directory
        self.count = 0
        self.kinds = []

    def write(self, length, connection) -> Path:
        """`connection` is the inventory's lines of variables for all hosts."""
        handler = {"name": "handler", "set_fact": {"handled": "{{ handled | default(0) | int + 1 }}"}}
        play = {"gather_subset": ["!all", "!min", "platform"], "vars": {"gamma": "play"}, "handlers": [handler]}
        files = [
            str(self.file("vars_file.yml", {self.name(): "vars_files", "link": ["file", {"inner": "{{ number }}"}]}))
        ]
        plays = [
            {"hosts": "odd:even", **play, "tasks": self.tasks(length, depth=2)},
            {"hosts": "all", "serial": 3, **play, "vars_files": files, "tasks": self.tasks(length // 6, depth=1)},
        ]
        self.file("inventory/hosts.ini", INVENTORY + connection)
        for name in ("group_vars/all", "group_vars/even", "group_vars/odd", "host_vars/two", "host_vars/three"):
            self.file(f"inventory/{name}.yml", {self.name(): f"inventory's {name}", "layered": name})
        self.file("extra.yml", {"epsilon": "extra {{ alpha | default('none') | string | truncate(9) }}"})
        self.file("callback_plugins/recorder.py", RECORDER)
        self.file("host_vars/two.yml", {"delta": "host_vars", "layered": "two {{ chain }}"})
        self.file("group_vars/all.yml", CHAINED)
        self.file("group_vars/odd/one.yml", {"layered": "odd {{ link[0] }}", "gamma": "odd"})
        self.file("group_vars/added.yml", {"layered": "added", "beta": "added"})
        return self.file("playbook.yml", plays)

    def file(self, name, content) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def unique(self):
        self.count += 1
        return f"n{self.count}"

    def tasks(self, length, depth):
        tasks = []
        for _ in range(length):
            # Each kind comes up once before any comes up again.
            if not self.kinds:
                self.kinds = [name for name in dir(self) if name.startswith(("flat_", "nested_"))]
                self.kinds = [kind for kind in self.kinds if self.in_step or kind not in IN_STEP_ONLY]
                self.random.shuffle(self.kinds)
            kind = next((kind for kind in self.kinds if depth or kind.startswith("flat_")), "flat_set_fact")
            if kind in self.kinds:
                self.kinds.remove(kind)
            task = getattr(self, kind)(*([depth - 1] if kind.startswith("nested_") else []))
            tasks += [{"name": f"{kind} {self.unique()} {{{{ ansible_play_name }}}}", **task}, self.observe()]
        return tasks

    def name(self):
        return self.random.choice(NAMES)

    def shadows(self):
        """Variables for one level of precedence. The extra variables win over every `epsilon`."""
        return {self.name(): self.unique(), "epsilon": self.unique()}

    def some_hosts(self):
        return f"number | int != {self.random.randint(0, 4)}"

    def observe(self):
        other = f"hostvars['{self.random.choice(HOSTS)}']"
        seen = [
            *map(own, (*NAMES, "handled", "result.stdout", "ansible_failed_task.name", "role_name", "parameter")),
            *map(own, ("chain", "layered", "epsilon")),
            *map(own, (f"ansible_facts.{self.name()}", "ansible_facts.system", "ansible_system")),
            "group_names",
        ]
        if self.in_step:
            seen += [
                *(own(f"{other}.{name}") for name in (*NAMES, "layered", "result.stdout", "ansible_facts.system")),
                *("ansible_play_hosts", "ansible_play_batch", "ansible_role_names | sort"),
                "groups | dict2items | map(attribute='value') | map('sort') | sort",
            ]
        return {"name": f"observe {self.unique()}", "debug": {"msg": f"{{{{ [{', '.join(seen)}] }}}}"}}

    def value(self):
        return f"{self.unique()}-{{{{ inventory_hostname }}}}-{{{{ ({own(self.name())})[:9] }}}}"

    def flat_set_fact(self):
        return {"set_fact": {self.name(): self.value(), "epsilon": "fact"}, "when": self.some_hosts()}

    def flat_cacheable_fact(self):
        return {"set_fact": {self.name(): self.value(), "cacheable": True}}

    def flat_looped_fact(self):
        return {
            "set_fact": {self.name(): "{{ item }}" + self.value()},
            "loop": [1, 2, 3],
            "when": "item != number | int",
        }

    def flat_register(self):
        return {"command": f"echo {self.value()}", "register": "result", "notify": "handler", "when": self.some_hosts()}

    def flat_run_once(self):
        return {"set_fact": {self.name(): self.value()}, "run_once": True}

    def flat_delegated_fact(self):
        delegate = {"delegate_to": self.random.choice(HOSTS), "delegate_facts": True, "run_once": True}
        return {"set_fact": {self.name(): self.value()}, **delegate}

    def flat_delegated_command(self):
        # Not `shell`, which may inherit a `stdin`. Ansible fails a command that exits before that is written.
        where = {"command": f"sh -c 'echo $(id -un)@$(hostname) $0' {self.value()}"}
        return {**where, "register": "result", "delegate_to": self.random.choice(HOSTS)}

    def flat_include_vars(self):
        return {"include_vars": str(self.file(f"{self.unique()}.yml", {self.name(): self.unique() + "{{ number }}"}))}

    def flat_add_host(self):
        name = self.random.choice((*HOSTS, "five"))
        groups = self.random.choice(({}, {"groups": "added"}, {"groups": "added"}))
        return {"add_host": {"name": name, **groups, "number": 5, self.name(): self.unique()}}

    def flat_group_by(self):
        return {"group_by": {"key": f"{self.unique()}_{{{{ number | int % 2 }}}}"}, "changed_when": False}

    def flat_task_variables(self):
        return {"debug": self.observe()["debug"], "vars": self.shadows()}

    def flat_clear_facts(self):
        return {"meta": "clear_facts"}

    def flat_flush_handlers(self):
        return {"meta": "flush_handlers"}

    def flat_ignored_failure(self):
        retries = {"until": "false", "retries": 1, "delay": 0}
        return {"fail": {"msg": self.value()}, "when": self.some_hosts(), "ignore_errors": True, **retries}

    def flat_lost_host(self):
        return {"fail": {"msg": "lost"}, "when": f"inventory_hostname == 'four' and {self.random.random() < 0.5}"}

    def flat_lookup_in_a_variable(self):
        """Each reading of the variable adds a line to a file, and counts the lines."""
        path = f"$EVENTS.{self.unique()}.{{{{ inventory_hostname }}}}"
        variables = {"command": f"echo >>{path}; wc -l <{path}", "counted": "{{ lookup('pipe', command) }}"}
        return {"debug": {"msg": "{{ counted }} {{ item }} {{ relayed }}"}, "loop": [1, 2], "vars": variables}

    def flat_changing_item(self):
        """One variable of the task changes between items, and those that read it follow."""
        name = self.name()
        return {"set_fact": {name: "{{ item }}{{ chain[:12] }}"}, "loop": [1, True, "1"], "when": self.some_hosts()}

    def nested_block(self, depth):
        failure = {"fail": {"msg": self.value()}, "when": self.some_hosts()}
        parts = {part: self.tasks(1, depth) for part in ("block", "rescue", "always")}
        parts["block"].append(failure)
        return {**parts, "vars": self.shadows()}

    def nested_keywords(self, depth):
        shown = {"name": f"inherits {self.unique()}", "shell": "echo $outer $inner; cat; false"}
        own = {"environment": {"inner": "{{ item }}"}, "loop": [1, 2], "when": "item != number | int"}
        inherited = {
            "environment": {"outer": self.value()},
            "module_defaults": {"shell": {"stdin": self.unique()}},
            "ignore_errors": True,
            "when": self.some_hosts(),
        }
        return {"block": [shown | own, *self.tasks(1, depth)], **inherited}

    def nested_include(self, depth):
        path = self.file(f"{self.unique()}.yml", self.tasks(1, depth))
        loop = {"loop": ["x", "y"], "loop_control": {"loop_var": self.unique()}}
        variables = {"parameter": self.unique(), **self.shadows()}
        return {"include_tasks": str(path), "vars": variables, "when": self.some_hosts(), **loop}

    def nested_import(self, depth):
        path = self.file(f"{self.unique()}.yml", self.tasks(1, depth))
        return {"import_tasks": str(path), "vars": {"parameter": self.unique()}, "when": self.some_hosts()}

    def nested_role(self, depth):
        role, dependency = self.unique(), self.unique()
        self.file(f"roles/{dependency}/defaults/main.yml", {self.name(): dependency})
        self.file(f"roles/{dependency}/tasks/main.yml", [self.observe()])
        self.file(
            f"roles/{role}/meta/main.yml", {"dependencies": [{"role": dependency, "parameter": role, **self.shadows()}]}
        )
        self.file(
            f"roles/{role}/vars/main.yml",
            {self.name(): role, "link": [role, {"inner": "{{ parameter | default(1) }}"}]},
        )
        self.file(f"roles/{role}/defaults/main.yml", {"layered": role, self.name(): "{{ number }}"})
        self.file(f"roles/{role}/tasks/main.yml", self.tasks(1, depth))
        return {"include_role": {"name": role, "public": self.in_step and self.random.random() < 0.5}}
