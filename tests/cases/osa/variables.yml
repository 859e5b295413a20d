# The connection variables that a template sees, where the inventory sets none.
- hosts: infra1
  gather_facts: false
  tasks:
    - add_host: {name: bare, container_name: infra1-svc2, physical_host: infra1, physical_host_addr: 10.213.0.11}

- hosts: bare
  gather_facts: false
  connection: openstack.osa.ssh
  tasks:
    - {template: {src: variables.j2, dest: /tmp/variables}, loop: [1, 2]}
    - shell: hostname; cat /tmp/variables; rm /tmp/variables
      register: got
      failed_when: got.stdout.split() != expected
      vars:
        expected: [infra1-svc2, ansible_collections.openstack.osa.plugins.connection.ssh, 10.213.0.11, "true"]
