# In a container, Ansible takes the SSH login for the remote user: `~` is that account's home, and `become` to it is left out.
- hosts: infra1-svc1
  gather_facts: false
  tasks:
    - vars: {ansible_user: deploy}
      block:
        - {copy: {content: x, dest: ~/mine}, register: got, failed_when: got.dest != '/home/deploy/mine'}
        - {command: printenv SUDO_USER, become: true, register: got, failed_when: got.stdout != 'root'}
        - {command: id -un, become: true, become_user: deploy, register: got, failed_when: got.stdout != 'root'}
    - command: rm -rf /home/deploy/mine /home/deploy/.ansible
    - {command: id -un, become: true, vars: {container_user: app}, register: got, failed_when: got.stdout != 'app'}
