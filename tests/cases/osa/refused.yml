# When the container cannot be entered, the task has the status and the output of `lxc-attach`.
# Only an action that first makes a temporary directory finds the host unreachable.
- hosts: infra1-svc1
  gather_facts: false
  ignore_errors: true
  ignore_unreachable: true
  vars: {missing: nothing}
  tasks:
    - vars: {container_name: "{{ missing }}"}
      block:
        - {ping: , register: module}
        - {ping: , become: true, become_user: app, register: escalated}
        - {ping: , vars: {ansible_user: deploy}, register: behind_sudo}
        - {raw: id, register: raw}
        - {fetch: {src: /etc/hostname, dest: "{{ playbook_dir }}/fetched"}, register: fetched}
        - {copy: {content: x, dest: /tmp/never}, register: copied}
        - {command: id, async: 10, poll: 1, register: job}
    - {ping: , vars: {container_user: ghost}, register: userless}
    - ignore_errors: false
      assert:
        that:
          - "[module, escalated, behind_sudo, raw, fetched, userless] | reject('failed') | list == []"
          - "[module, escalated, behind_sudo, raw, fetched, userless] | select('unreachable') | list == []"
          - "[module, escalated, behind_sudo, raw, userless] | map(attribute='rc') | list == [1] * 5"
          - "'lxc-attach: nothing:' in module.module_stderr and 'hopstack' not in module.module_stderr"
          - "raw.stdout is match('lxc-attach: nothing:')"
          - "'user ghost does not exist' in userless.module_stderr"
          - copied is unreachable and job is unreachable
