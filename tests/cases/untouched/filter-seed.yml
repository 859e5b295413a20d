# A role's filter seeds Python's `random` to give a cron job a stable minute.
# Passwords and shuffles that later tasks generate must still differ from each other.
- hosts: infra1,infra1-svc1
  gather_facts: false
  roles: [spread]
  tasks:
    - ping:
    - debug: {msg: "{{ 'backup' | cron_minute }}"}
    - set_fact:
        first: {password: "{{ 24 | new_password }}", order: "{{ range(30) | list | shuffle | join(',') }}"}
    - debug: {msg: "{{ 'backup' | cron_minute }}"}
    - set_fact:
        second: {password: "{{ 24 | new_password }}", order: "{{ range(30) | list | shuffle | join(',') }}"}
    - run_once: true
      vars:
        made: "{{ ['first', 'second'] | map('extract', hostvars.infra1) + ['first', 'second'] | map('extract', hostvars['infra1-svc1']) }}"
      assert:
        that:
          - made | map(attribute='password') | unique | length == 4
          - made | map(attribute='order') | unique | length == 4
        fail_msg: "generated values repeat: {{ made | map(attribute='password') }}"
