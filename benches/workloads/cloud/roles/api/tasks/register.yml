- name: Work on the registrar
  delegate_to: "{{ record.host }}"
  vars:
    ansible_python_interpreter: "{{ site_toolbox_python }}"
  block:
    - name: Add the {{ record.kind }}
      ansible.builtin.lineinfile:
        path: "{{ site_lib }}/{{ record.kind }}"
        line: "{{ item }}"
        create: true
        mode: "0600"
      loop: "{{ record.entries }}"
      no_log: "{{ not api_verbose }}"
