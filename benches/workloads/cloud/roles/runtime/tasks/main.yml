- name: Learn about the builders
  ansible.builtin.setup:
    gather_subset: ["!all", min]
  delegate_to: "{{ item }}"
  delegate_facts: true
  loop: "{{ groups['mirror'] }}"
  when: hostvars[item].ansible_facts.architecture is undefined

- name: Refuse an empty runtime
  ansible.builtin.fail:
    msg: "{{ runtime_name }} has no requirements"
  when: runtime_requirements | length == 0

- name: Build the wheels
  ansible.builtin.include_tasks: build.yml
  when: runtime_prebuilt | bool

- name: Remove the old runtime
  ansible.builtin.file:
    path: "{{ runtime_dir }}"
    state: absent
  when: runtime_rebuild | bool

- name: Create the runtime
  ansible.builtin.command:
    cmd: "{{ runtime_python }} -m venv {{ runtime_dir }}"
    creates: "{{ runtime_dir }}/bin/pip"

- name: Write the runtime's lists
  ansible.builtin.copy:
    content: "{{ item.lines | join('\n') }}\n"
    dest: "{{ runtime_dir }}/{{ item.name }}.txt"
    mode: "0644"
  loop:
    - {name: requirements, lines: "{{ runtime_all_requirements }}"}
    - {name: options, lines: "{{ runtime_options }}"}

- name: Install the base requirements
  ansible.builtin.command: "{{ runtime_dir }}/bin/pip install --no-index {{ runtime_base_requirements | join(' ') }}"
  register: runtime_installed
  changed_when: "'Successfully installed' in runtime_installed.stdout"

- name: Check the runtime
  ansible.builtin.command: "{{ runtime_dir }}/bin/pip check"
  changed_when: false

- name: Note the runtime's version
  ansible.builtin.lineinfile:
    path: "{{ runtime_dir }}/notes"
    regexp: "^{{ item.key }}="
    line: "{{ item.key }}={{ item.value }}"
    create: true
    mode: "0644"
  loop: "{{ runtime_notes | dict2items }}"
