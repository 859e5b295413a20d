- name: Write the configuration
  ansible.builtin.template:
    src: "{{ item.src }}"
    dest: "{{ item.dest }}"
    group: "{{ api_group }}"
    mode: "0640"
  loop: "{{ api_files }}"
  notify: Note the new configuration

- name: Write the access rules
  ansible.builtin.copy:
    content: "{{ api_rules | to_nice_yaml }}"
    dest: "{{ api_etc }}/rules.yml"
    mode: "0640"
  when: api_rules | length > 0

- name: Remove unused access rules
  ansible.builtin.file:
    path: "{{ api_etc }}/rules.yml"
    state: absent
  when: api_rules | length == 0

- name: Forward the logs
  ansible.builtin.copy:
    content: "{{ api_log }} {{ groups['log_sinks'] | join(' ') }}\n"
    dest: "{{ api_etc }}/forward"
    mode: "0644"
  when: site_remote_logs | bool
