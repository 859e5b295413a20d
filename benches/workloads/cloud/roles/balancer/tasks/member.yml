- name: Tell the balancers about the host
  ansible.builtin.command: grep -q "member {{ inventory_hostname }} " {{ balancer_parts }}/{{ tier_name }}
  environment:
    MEMBER_STATE: "{{ balancer_member_state }}"
  delegate_to: "{{ item }}"
  loop: "{{ balancer_hosts }}"
  changed_when: false
