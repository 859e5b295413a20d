- name: Work on the builder
  delegate_to: "{{ runtime_builder }}"
  block:
    - name: Install the build's packages
      ansible.builtin.package:
        name: "{{ runtime_build_packages }}"
        state: "{{ site_package_state }}"
      when: runtime_build_packages | length > 0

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
      when: runtime_listed is changed or not runtime_built.stat.exists
      block:
        - name: Run the build
          ansible.builtin.command: cp {{ runtime_build_list }} {{ runtime_build_list }}.built

        - name: Find the build's leavings
          ansible.builtin.find:
            paths: "{{ runtime_build_dir }}"
            patterns: "*.part"
          register: runtime_leavings

        - name: Remove the build's leavings
          ansible.builtin.file:
            path: "{{ item.path }}"
            state: absent
          loop: "{{ runtime_leavings.files | default([]) }}"
