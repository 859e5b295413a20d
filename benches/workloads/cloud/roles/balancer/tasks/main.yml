- name: Make the balancer's directories
  ansible.builtin.file:
    path: "{{ balancer_parts }}"
    state: directory
    mode: "0755"

- name: Write the listeners
  ansible.builtin.template:
    src: listener.j2
    dest: "{{ balancer_parts }}/{{ listener.name }}"
    mode: "0640"
  loop: "{{ balancer_active }}"
  loop_control: &listener
    loop_var: listener
    label: "{{ listener.name }}"
  notify: Join the listeners

- name: Remove disabled listeners
  ansible.builtin.file:
    path: "{{ balancer_parts }}/{{ listener.name }}"
    state: absent
  loop: "{{ balancer_listeners }}"
  loop_control: *listener
  when: not listener.enabled
  notify: Join the listeners

- name: Write the access lists
  ansible.builtin.copy:
    content: "{{ listener.allowed | join('\n') }}\n"
    dest: "{{ balancer_etc }}/{{ listener.name }}.allow"
    mode: "0640"
  loop: "{{ balancer_active }}"
  loop_control: *listener
  when: listener.allowed is defined
