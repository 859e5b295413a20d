- name: Check the journal for {{ unit.name }}
  ansible.builtin.systemd_service:
    name: systemd-journald
    state: started
  when: unit.kind | default(units_kind) != 'oneshot'

- name: Start {{ unit.name }}
  ansible.builtin.systemd_service:
    name: "{{ unit.name }}"
    enabled: "{{ unit.enabled | default(true) }}"
    state: started
  when: units_live | bool
