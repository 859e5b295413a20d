# A role's filter caches a file of version pins, and a task then rewrites that file.
# The next task must see the new pin.
- hosts: infra1
  gather_facts: false
  roles: [pins]
  vars:
    pins: "{{ playbook_dir }}/pins.json"
  tasks:
    - ping:
    - copy: {dest: "{{ pins }}", content: '{"nova": "1.0"}'}
      delegate_to: localhost
    - set_fact: {before: "{{ 'nova' | pinned(pins) }}"}
    - copy: {dest: "{{ pins }}", content: '{"nova": "2.0"}'}
      delegate_to: localhost
    - set_fact: {after: "{{ 'nova' | pinned(pins) }}"}
    - assert:
        that: [before == '1.0', after == '2.0']
        fail_msg: "the pin was {{ before }}, and is {{ after }} after the rewrite"
