# A play logs in as a first user with no ControlPersist, and a later task removes that user.
# No process of that login may be left.
- hosts: infra1
  gather_facts: false
  tasks:
    - shell: sed -i /pam_systemd/d /etc/pam.d/common-session
    - ping:
      vars: {ansible_user: deploy, ansible_ssh_args: -o ControlMaster=no -o UserKnownHostsFile=/dev/null}
    - user: {name: deploy, state: absent}
