- name: Read the kernel's version
  ansible.builtin.slurp:
    src: /proc/sys/kernel/osrelease
  register: machine_kernel

- name: Refuse an old kernel
  ansible.builtin.fail:
    msg: "{{ inventory_hostname }} needs Linux 4 or later"
  when: (machine_kernel.content | b64decode).split('.')[0] is version('4', '<')

- name: List drivers
  ansible.builtin.lineinfile:
    path: "{{ machine_etc }}/drivers"
    line: "{{ item.name }}"
    create: true
    mode: "0644"
  loop: "{{ machine_drivers }}"
  when: item.wanted | bool

- name: List kernel settings
  ansible.builtin.lineinfile:
    path: "{{ machine_etc }}/kernel.conf"
    regexp: "^{{ item.name | regex_escape }} ="
    line: "{{ item.name }} = {{ item.value }}"
    create: true
    mode: "0644"
  loop: "{{ machine_tuning }}"
  when: item.wanted | default(true) | bool
  register: machine_tuned

- name: Note that a restart is due
  ansible.builtin.copy:
    content: "kernel\n"
    dest: "{{ site_run }}/restart"
    mode: "0644"
  when: machine_tuned is changed
