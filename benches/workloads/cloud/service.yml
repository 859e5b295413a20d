# Deploys the API service whose group is `tier`.
- name: Learn about the service's hosts
  hosts: "{{ tier }}"
  gather_subset: ["!all", min]
  tasks:
    - name: Count the processors
      ansible.builtin.setup:
        gather_subset: ["!all", "!min", processor_count]
        filter: ansible_processor_*

- name: Route to the service
  hosts: balancer
  gather_facts: false
  tasks:
    - name: Describe its listeners
      ansible.builtin.import_role:
        name: balancer
      vars:
        offered: "{{ groups[tier] | map('extract', hostvars, 'tier_listeners') | flatten | unique }}"
        balancer_listeners: "{{ offered | rejectattr('only_on', 'defined') + offered | selectattr('only_on', 'defined') | selectattr('only_on', 'contains', inventory_hostname) }}"
      when: groups[tier] | length > 0

- name: Install the service
  hosts: "{{ tier }}"
  gather_facts: false
  environment: "{{ site_environment }}"
  pre_tasks:
    - name: Choose the versions
      ansible.builtin.include_role:
        name: versions
        public: true
    - name: Drain the host
      ansible.builtin.include_role:
        name: balancer
        tasks_from: member
      vars:
        balancer_member_state: drain
      when: groups['balancer'] | length > 0
    - name: Prepare the container
      ansible.builtin.include_role:
        name: guest
      when: site_in_container
    - name: Use the site's resolvers
      ansible.builtin.include_role:
        name: machine
        tasks_from: names
      when: hostvars[site_toolbox].site_own_resolvers | bool
  roles: [api, housekeeping]
  post_tasks:
    - name: Put the host back
      ansible.builtin.include_role:
        name: balancer
        tasks_from: member
      vars:
        balancer_member_state: ready
      when: groups['balancer'] | length > 0
