- name: Look
  ansible.builtin.stat: {path: "{{ checked }}"}
  register: found
- name: It is there
  ansible.builtin.assert: {that: found.stat.exists, quiet: true}
