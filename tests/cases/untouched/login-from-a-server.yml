# A host's accounts come from a server, and a task on another machine changes what a login gets from there.
# The host's next task must see that. A file in a container stands for the server.
- hosts: infra1
  gather_facts: false
  tasks:
    - {shell: echo export ROLE=guest >/srv/served, delegate_to: infra1-svc1}
    - shell: |
        sed -i '/^group:/s/$/ ldap/' /etc/nsswitch.conf
        sed -i "1i . /proc/$(lxc-info -Hpn infra1-svc1)/root/srv/served" ~/.bashrc
    - &look
      setup: {gather_subset: "!all,!min,env"}
    - assert: {that: ansible_facts.env.ROLE == 'guest'}
    - {shell: echo export ROLE=admin >/srv/served, delegate_to: infra1-svc1}
    - *look
    - assert: {that: ansible_facts.env.ROLE == 'admin'}
