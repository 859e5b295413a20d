- name: Variables of the platform
  ansible.builtin.include_vars: "{{ ansible_facts['os_family'] | lower }}.yml"
- ansible.builtin.include_tasks: install.yml
- name: Note the progress
  ansible.builtin.set_fact:
    installed: "{{ installed | default([]) + [service] }}"
- ansible.builtin.include_tasks: configure.yml
- ansible.builtin.include_tasks: configure.yml
  when: ansible_facts['os_family'] == 'RedHat'
- ansible.builtin.include_role: {name: common, tasks_from: register.yml}
