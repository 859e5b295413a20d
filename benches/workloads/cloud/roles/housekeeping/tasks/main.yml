- name: Stagger the periodic jobs
  ansible.builtin.template:
    src: schedule.j2
    dest: "{{ housekeeping_file }}"
    mode: "0644"
  when: housekeeping_staggered | bool
