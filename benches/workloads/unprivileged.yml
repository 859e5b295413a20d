# The demo's stand-in for site.yml where there is no root. It writes only under `-e top=PATH`.
- hosts: all
  gather_facts: true
  gather_subset: ["!all", min]
  vars:
    services: [keystone, glance, nova]
    home: "{{ top }}/{{ inventory_hostname }}"
  tasks:
    - name: Directories
      ansible.builtin.file: {path: "{{ home }}/{{ item }}", state: directory, mode: "0750"}
      loop: "{{ services }}"
    - name: Configuration
      ansible.builtin.copy: {content: "name = {{ item }}\n", dest: "{{ home }}/{{ item }}/conf", mode: "0640"}
      loop: "{{ services }}"
    - name: Limits
      ansible.builtin.lineinfile: {path: "{{ home }}/{{ item }}/conf", line: nofile = 4096}
      loop: "{{ services }}"
    - name: Read the configuration back
      ansible.builtin.command: grep -q nofile {{ home }}/{{ item }}/conf
      changed_when: false
      loop: "{{ services }}"
