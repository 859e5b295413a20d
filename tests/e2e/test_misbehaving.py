"""A target that misbehaves loses its task, and nothing else is lost."""

from harness import wait_for
from harness.faults import CUT_SHORT, ENV, FILES, changed, container, failures, inventory

FRAMES = {
    "garbage": 'it sent "Segmentation fault',
    "oversized": "a frame of 2147483648 bytes, and the limit is 1048576",
    "truncated": "ended with status 0",
    "unfinished": "no answer for 6 seconds",
    "stalled": "no answer for 6 seconds",
    "nested": "malformed Exit frame",
    "stray": "malformed Data frame",
}


def test_bad_frames_and_a_stalled_reader(lab, play):
    """All share one SSH connection and two relays with `honest`. The arguments are more than any pipe or window."""
    playbook = """
        - hosts: cast
          gather_facts: false
          tasks:
            - shell: &agent ps -o ppid= $PPID
              vars: &usual {ansible_python_interpreter: /usr/bin/python3}
              register: before
            - ping: {data: "{{ 'x' * (3000000 if inventory_hostname == 'stalled' else 1) }}"}
              vars: {hopstack_heartbeat_timeout: "{{ 6 if inventory_hostname in ('stalled', 'unfinished') else 60 }}"}
              ignore_unreachable: true
            - {shell: *agent, register: after, failed_when: after.stdout != before.stdout, vars: *usual}
    """
    liars = {name: container("infra1-svc1", ansible_python_interpreter=f"/root/false-{name}") for name in FRAMES}
    script = f"cat >/root/false <<'END'\n#!/usr/bin/python3\n{(FILES / 'false_agent.py').read_text()}END\n"
    script += f"chmod +x /root/false; for name in {' '.join(FRAMES)}; do ln -s false /root/false-$name; done"
    with changed(lab, "infra1-svc1", script, "rm /root/false*"):
        cast = inventory(lab, honest=container("infra1-svc1"), **liars)
        result = play(playbook, inventory=cast, fallbacks=CUT_SHORT)
    results = dict(failures(result.output))
    assert results.keys() == FRAMES.keys()
    for name, cause in FRAMES.items():
        assert "(lxc root@infra1-svc1): " in results[name]["msg"] and cause in results[name]["msg"]
    wait_for(lambda: not lab.processes("hopstack-agent"), 10)


def test_endless_output_and_limits(lab, play, tmp_path):
    (tmp_path / "babble.py").write_text(
        "import os\nfrom ansible.module_utils import basic\nos.execlp('yes', 'yes', 'endless')\n"
    )
    playbook = """
        - hosts: cast
          gather_facts: false
          ignore_errors: true
          ignore_unreachable: true
          vars: {hopstack_max_output: 8}
          tasks:
            - {babble: , when: inventory_hostname == 'module'}
            - {raw: yes endless >&2, when: inventory_hostname == 'command'}
            - {ping: , when: "inventory_hostname in ('login', 'deep')"}
            - name: Write among the frames of the agent that SSH started
              shell: |
                above() { ps -o ppid= $1 | tr -d ' '; }
                echo nonsense in the stream >/proc/$(above $(above $PPID))/fd/1
              when: inventory_hostname == 'corrupt'
        - hosts: module,command,corrupt
          gather_facts: false
          tasks:
            - {shell: printf %3000000s x, register: large, failed_when: large.stdout | length != 3000000}
    """
    first = {"ansible_host": "10.213.0.11"}
    cast = inventory(
        lab,
        module=container("infra1-svc1"),
        command=container("infra1-svc2"),
        login=container("infra1-svc3", container_user="app"),
        corrupt={"ansible_host": "10.213.0.12"},
        deep=first | {"hopstack_via": "hop16"},
    )
    cast += "[chain]\n" + "".join(f"hop{n} hopstack_via={f'hop{n - 1}' if n > 1 else ''}\n" for n in range(1, 17))
    with changed(lab, "infra1-svc3", "echo exec yes endless >>~app/.profile", "sed -i '$d' ~app/.profile"):
        result = play(playbook, inventory=cast, env=ENV | {"ANSIBLE_LIBRARY": tmp_path}, fallbacks=CUT_SHORT)
    causes = {
        "module": "(lxc root@infra1-svc1): the output is over 8 MiB (hopstack_max_output)",
        "command": "(lxc root@infra1-svc2): the output is over 8 MiB (hopstack_max_output)",
        "login": "(lxc app@infra1-svc3): it printed over 1048576 bytes while starting",
        "corrupt": 'corrupt (ssh root@10.213.0.12): it sent "nonsense',
        "deep": "the route has 17 hops, and the limit is 16",
    }
    assert sorted(host for host, _ in failures(result.output)) == sorted(causes)
    for host, outcome in failures(result.output):
        assert causes[host] in outcome["msg"]
    wait_for(lambda: not lab.processes("yes endless"), 10)


def test_an_upload_to_a_pipe_that_no_one_reads_fails(lab, play):
    playbook = """
        - hosts: infra1-svc1
          gather_facts: false
          tasks: [{direct: {put: [/etc/hostname, /root/pipe]}, ignore_errors: true}, ping: ]
    """
    with changed(lab, "infra1-svc1", "mkfifo /root/pipe", "rm /root/pipe"):
        [(_, result)] = failures(play(playbook, env=ENV).output)
    assert "failed to transfer file /etc/hostname to /root/pipe: No such device or address" in result["msg"]
