- name: Start {{ unit.name }}
  ansible.builtin.systemd_service:
    name: "{{ unit.name }}"
    enabled: "{{ unit.enabled | default(true) }}"
    state: started
  when: units_live | bool
