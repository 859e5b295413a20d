# A container that is stopped under a running task fails that task, with the status of the killed command.
- hosts: infra2-svc1
  gather_facts: false
  tasks:
    - name: Stop the container once the next task has begun
      shell: |
        until lxc-attach -n infra2-svc1 -- rm /run/begun; do sleep 0.05; done
        lxc-stop -k -n infra2-svc1
      delegate_to: infra2
      async: 120
      poll: 0
    - block:
        - {shell: touch /run/begun; sleep 120, register: killed}
      rescue:
        - {shell: lxc-wait -n infra2-svc1 -s STOPPED && lxc-start -n infra2-svc1, delegate_to: infra2}
    - ping:
    - assert: {that: killed.rc == 137}
