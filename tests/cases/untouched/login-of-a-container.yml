# A container's profile runs a program, and its host changes what that program prints.
# The container's next task must have the new value.
- hosts: infra1-svc1
  gather_facts: false
  tasks:
    - shell: echo old >/srv/release; echo 'export RELEASE=$(cat /srv/rel*)' >/etc/profile.d/release.sh
    - {command: printenv RELEASE, register: before}
    - {shell: echo new | lxc-attach -n infra1-svc1 -- tee /srv/release, delegate_to: infra1}
    - {snippet: {value: "os.getenv('RELEASE')"}, register: after}
    - assert: {that: [before.stdout == 'old', after.value == 'new']}
