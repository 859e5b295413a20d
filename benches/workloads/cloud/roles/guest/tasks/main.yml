- name: Work out the shares
  ansible.builtin.set_fact:
    guest_all_shares: "{{ guest_shares + guest_more_shares }}"
  when: "'shared_logs' in guest_features"

- name: Configure the container on its machine
  delegate_to: "{{ guest_machine }}"
  block:
    - name: Make the shared directories
      ansible.builtin.file:
        path: "{{ item.source }}"
        state: directory
        mode: "0755"
      loop: "{{ guest_all_shares | default([]) }}"

    - name: Set the container's options
      ansible.builtin.lineinfile:
        path: "{{ guest_record }}"
        regexp: "^{{ item.key }} ="
        line: "{{ item.key }} = {{ item.value }}"
        create: true
        mode: "0644"
      loop: "{{ guest_options | dict2items }}"
      register: guest_configured

    - name: Ask for the container's state
      ansible.builtin.command: lxc-info --state --name {{ inventory_hostname }}
      register: guest_state
      changed_when: false
      when: guest_configured is changed

    - name: Queue a restart
      ansible.builtin.command: touch {{ site_run }}/restart-{{ inventory_hostname }}
      register: guest_restart
      when:
        - guest_may_restart | bool
        - guest_configured is changed
        - "'RUNNING' in guest_state.stdout"

- name: Wait for the container
  ansible.builtin.wait_for_connection:
    timeout: "{{ guest_start_wait }}"
  when: guest_restart is changed

- name: Make the site's directories
  ansible.builtin.file:
    path: "{{ site_etc }}"
    state: directory
    mode: "0755"
