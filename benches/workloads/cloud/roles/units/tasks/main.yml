- name: Make the units' directory
  ansible.builtin.file:
    path: "{{ units_dir }}"
    state: directory
    mode: "0755"

- name: Make the directories for overrides
  ansible.builtin.file:
    path: "{{ units_dir }}/{{ unit.name }}.service.d"
    state: directory
    mode: "0755"
  loop: "{{ units_wanted }}"
  loop_control: &unit
    loop_var: unit
    label: "{{ unit.name }}"
  when: unit.overrides is defined

- name: Write the services
  ansible.builtin.template:
    src: service.j2
    dest: "{{ units_dir }}/{{ unit.name }}.service"
    mode: "0644"
  loop: "{{ units_wanted }}"
  loop_control: *unit
  register: units_written

- name: Write the timers
  ansible.builtin.copy:
    content: "[Timer]\nOnCalendar={{ unit.calendar }}\n"
    dest: "{{ units_dir }}/{{ unit.name }}.timer"
    mode: "0644"
  loop: "{{ units_wanted }}"
  loop_control: *unit
  when: unit.calendar is defined

- name: Reload systemd
  ansible.builtin.systemd_service:
    daemon_reload: true
  when: units_live | bool and units_written is changed

- name: Settle each unit
  ansible.builtin.include_tasks: settle.yml
  loop: "{{ units_wanted }}"
  loop_control: *unit
