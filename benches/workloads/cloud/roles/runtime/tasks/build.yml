- name: Work on the builder
  delegate_to: "{{ runtime_builder }}"
  block:
    - name: Install the build's packages
      ansible.builtin.package:
        name: "{{ runtime_build_packages }}"
        state: "{{ site_package_state }}"

    - name: Remove the old wheels
      ansible.builtin.file:
        path: "{{ runtime_build_dir }}"
        state: absent
      when: runtime_rebuild | bool

    - name: Make the build's directory
      ansible.builtin.file:
        path: "{{ runtime_build_dir }}"
        state: directory
        mode: "0755"

    - name: List the wheels to build
      ansible.builtin.copy:
        content: "{{ (runtime_pins + runtime_all_requirements) | join('\n') }}\n"
        dest: "{{ runtime_build_list }}"
        mode: "0644"
      register: runtime_listed

    - name: Look for an earlier build
      ansible.builtin.stat:
        path: "{{ runtime_build_list }}.built"
      register: runtime_built

    - name: Build what is listed
      ansible.builtin.command: cp {{ runtime_build_list }} {{ runtime_build_list }}.built
      when: runtime_listed is changed or not runtime_built.stat.exists
