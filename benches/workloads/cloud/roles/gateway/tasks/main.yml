- name: Make the gateway's directory
  ansible.builtin.file:
    path: "{{ gateway_etc }}"
    state: directory
    mode: "0755"

- name: Configure the applications
  ansible.builtin.template:
    src: app.ini.j2
    dest: "{{ gateway_etc }}/{{ item.key }}.ini"
    mode: "0644"
  loop: "{{ gateway_apps | dict2items }}"
  loop_control:
    label: "{{ item.key }}"
