- name: Work out the names
  ansible.builtin.set_fact:
    machine_name_table: "{{ machine_name_lines }}"
  run_once: true

- name: Write the names
  ansible.builtin.blockinfile:
    path: "{{ machine_names }}"
    block: "{{ machine_name_table }}"
    create: true
    mode: "0644"

- name: List the resolvers
  ansible.builtin.lineinfile:
    path: "{{ machine_names }}"
    line: "nameserver {{ item }}"
  loop: "{{ machine_resolvers }}"
