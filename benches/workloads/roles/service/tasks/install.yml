- name: User
  ansible.builtin.user: {name: "{{ service }}", system: true, shell: "{{ service_shell }}"}
- name: Directories
  ansible.builtin.file: {path: "{{ service_root }}/{{ item }}", state: directory, mode: "0755"}
  loop: [etc, log]
- ansible.builtin.include_role: {name: common, tasks_from: check.yml}
  vars: {checked: "{{ service_root }}/log"}
