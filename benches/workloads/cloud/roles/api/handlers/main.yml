- name: Note the new configuration
  ansible.builtin.copy:
    src: "{{ api_file }}"
    dest: "{{ api_home }}/running.conf"
    remote_src: true
    mode: "0600"
