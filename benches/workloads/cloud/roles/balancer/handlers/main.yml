- name: Join the listeners
  ansible.builtin.assemble:
    src: "{{ balancer_parts }}"
    dest: "{{ balancer_file }}"
    mode: "0640"
