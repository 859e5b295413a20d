# Roles that include tasks every few steps, on a large controller.
# `-e @FILE` gives the variables `catalog_N`, which take a few hundred MB once loaded.
- hosts: all_containers
  gather_facts: true
  gather_subset: ["!all", min]
  tasks:
    - ansible.builtin.include_role: {name: service}
      loop: [cinder, neutron, heat]
      loop_control:
        loop_var: service
