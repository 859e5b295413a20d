- name: Settings
  ansible.builtin.copy:
    content: "{{ service_settings | to_nice_json }}"
    dest: "{{ service_root }}/etc/settings.json"
    mode: "0644"
- ansible.builtin.include_role: {name: common, tasks_from: check.yml}
  vars: {checked: "{{ service_root }}/etc/settings.json"}
