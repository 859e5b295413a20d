# `pkill` in a module's command ends that module, which is Python, and nothing of the connection.
- hosts: infra1-svc1
  gather_facts: false
  tasks:
    - {shell: pkill -x python3; sleep 5, ignore_errors: true, register: killed}
    - {command: pgrep -c python, register: count}
    - assert: {that: [killed is failed, killed.rc == 143, count.stdout == '1']}
