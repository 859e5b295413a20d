# Stands for OpenStack-Ansible: short plays of one or two hosts, roles whose defaults refer to each other and to the
# site's variables, includes, skipped tasks and delegation. It writes configuration and starts no service.
#
# It needs a lab of 2 hosts with 5 containers each, and groups.ini as a second inventory. It is timed on a converged site, with
# ANSIBLE_GATHERING=smart, ANSIBLE_INJECT_FACT_VARS=false and a warm jsonfile fact cache.
#
# Its costs are calibrated against OpenStack-Ansible's. Do not tune it: a change makes earlier figures incomparable.
- name: Learn about the machines
  hosts: hosts
  gather_subset: [hardware, network]

- name: Learn about the containers
  hosts: all_containers
  gather_subset: ["!all", min]

- name: Prepare the machines
  hosts: hosts
  vars_files: [group_vars/all_containers/site.yml]
  gather_facts: false
  environment: "{{ site_environment }}"
  pre_tasks:
    - name: Look for an interpreter
      ansible.builtin.raw: test -x /usr/bin/python3
      changed_when: false
    - name: Choose the versions
      ansible.builtin.include_role:
        name: versions
        public: true
  roles: [machine]

- name: Set up the cache
  hosts: cache
  gather_facts: false
  serial: [1, 100%]
  environment: "{{ site_environment }}"
  pre_tasks:
    - name: Prepare the container
      ansible.builtin.include_role:
        name: guest
      when: site_in_container
  roles: [cache, housekeeping]

- name: Deploy the identity service
  ansible.builtin.import_playbook: service.yml
  vars:
    tier: identity

- name: Deploy the image service
  ansible.builtin.import_playbook: service.yml
  vars:
    tier: images
