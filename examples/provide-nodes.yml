# Takes Ironic nodes from `manageable` to `available`, and fails if any does not get there.
# It needs the openstack.cloud collection, and an interpreter that has openstacksdk:
#
#   ANSIBLE_STRATEGY=hopstack.core.linear OS_CLOUD=mycloud ansible-playbook examples/provide-nodes.yml \
#       -e ansible_python_interpreter=/path/to/venv/bin/python -e '{"nodes": ["node-1", "node-2"]}'
- name: Provide bare metal nodes
  hosts: "{{ ironic_client | default('localhost') }}"
  gather_facts: false
  vars:
    # Arguments for openstack.cloud, such as `cloud` or `auth`. Without any, the SDK reads its environment.
    ironic_login: {}
    lock_seconds: 120
    provide_seconds: 1200
  module_defaults:
    openstack.cloud.baremetal_node_info: "{{ ironic_login }}"
    baremetal_provide: "{{ ironic_login }}"
  tasks:
    - name: Wait for each node's lock
      openstack.cloud.baremetal_node_info:
        name: "{{ item }}"
      loop: "{{ nodes }}"
      register: locks
      until: locks.nodes | default([]) | selectattr('reservation') | list == []
      retries: "{{ lock_seconds | int // 2 }}"
      delay: 2
      ignore_errors: true

    - name: Provide the unlocked nodes, all at once
      baremetal_provide:
        name: "{{ item }}"
        timeout: "{{ provide_seconds }}"
      loop: "{{ locks.results | reject('failed') | map(attribute='item') }}"
      async: "{{ provide_seconds }}"
      poll: 0
      register: jobs

    - name: Wait for the nodes
      ansible.builtin.async_status:
        jid: "{{ item.ansible_job_id }}"
      loop: "{{ jobs.results }}"
      loop_control:
        label: "{{ item.item }}"
      register: outcomes
      until: outcomes is finished
      retries: "{{ provide_seconds | int // 2 }}"
      delay: 2
      ignore_errors: true

    - name: Sort the nodes
      ansible.builtin.set_fact:
        passed_nodes: "{{ outcomes.results | reject('failed') | map(attribute='item.item') }}"

    - name: Report
      ansible.builtin.debug:
        msg:
          passed: "{{ passed_nodes }}"
          failed: "{{ nodes | reject('in', passed_nodes) }}"

    - name: Every node is available
      ansible.builtin.assert:
        that: nodes | reject('in', passed_nodes) | list == []
        quiet: true
