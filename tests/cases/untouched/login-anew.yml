# A task changes what only a new SSH connection shows. It must be seen once ssh would have logged in anew.
- hosts: infra1
  gather_facts: false
  vars: {common: -o UserKnownHostsFile=/dev/null}
  tasks:
    - &unshared
      setup: {gather_subset: "!all,!min,env"}
      vars: {ansible_ssh_args: "{{ common }} -o ControlMaster=no"}
    - shell: echo SetEnv FROM_SSHD=yes >>/etc/ssh/sshd_config; systemctl restart ssh
    - *unshared
    - assert: {that: ansible_facts.env.FROM_SSHD == 'yes'}

    - &brief
      command: id -Gn
      vars: {ansible_user: deploy, ansible_ssh_args: "{{ common }} -o ControlMaster=auto -o ControlPersist=1"}
      register: got
    - raw: usermod -aG adm deploy
    - pause: {seconds: 2}
    - *brief
    - assert: {that: "'adm' in got.stdout.split()"}
