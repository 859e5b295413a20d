- name: Register
  ansible.builtin.lineinfile: {path: /srv/roles/services, line: "{{ installed | last }}", create: true, mode: "0644"}
