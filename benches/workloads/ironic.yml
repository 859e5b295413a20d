# Twenty SDK calls, for benches/ironic.py.
- hosts: localhost
  gather_facts: false
  module_defaults:
    group/openstack.cloud.openstack: "{{ ironic_login }}"
  tasks:
    - openstack.cloud.baremetal_node_info: {name: node}
      loop: "{{ range(20) | list }}"
