# The login's password ends in a newline, and the container's name and user in a space.
- hosts: infra1-svc1
  gather_facts: false
  vars: {container_name: "infra1-svc1 ", container_user: "app "}
  tasks:
    - {command: id -un, register: who, failed_when: who.stdout != 'app'}

- hosts: infra1
  gather_facts: false
  vars:
    ansible_user: ops
    ansible_ssh_extra_args: -o PubkeyAuthentication=no
    ansible_password: |
      ops-login
  tasks:
    - {command: id -un, register: who, failed_when: who.stdout != 'ops'}
