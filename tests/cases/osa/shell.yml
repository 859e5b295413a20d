# `raw` and `script` get the shell, the terminal and the line endings of sshd on a host, and of `su -` in a container.
- hosts: infra1:infra1-svc1
  gather_facts: false
  vars:
    inside: "{{ inventory_hostname != physical_host }}"
    shell_name: "{{ '-bash' if inside | bool else 'bash' }}"
    # `lxc-attach` adds a second terminal.
    ends: ["\r\n", "\r\r\n"]
    end: "{{ ends[inside | bool | int] }}"
  tasks:
    - {raw: echo $0; echo two >&2, register: got, failed_when: got.stdout != shell_name ~ end ~ 'two' ~ end}
    - raw: echo $0; echo two >&2
      vars: {ansible_ssh_use_tty: false}
      register: got
      failed_when: got.stdout_lines != [shell_name] or got.stderr_lines[-1] != 'two'
    - {raw: shopt -q login_shell, register: got, failed_when: (got.rc == 0) != inside | bool}
    - {raw: test "$SSH_TTY" = "$(tty)", register: got, failed_when: (got.rc == 0) == inside | bool}
    - {script: /bin/uname, register: got, failed_when: got.stdout != 'Linux' ~ end}
    - {command: printenv _, register: got, failed_when: got.stdout != '/bin/sh'}
    - raw: id -un
      become: true
      become_user: app
      register: got
      failed_when: got.stdout_lines | select | list != ['app'] or (got.stdout_lines[0] == '') != inside | bool
    - {raw: exit 255, ignore_unreachable: true, register: got}
    - assert: {that: got is unreachable}
    - {raw: "echo 'PHP Parse error:'; exit 255", register: got, failed_when: got.rc != 255}
    - {raw: kill -9 $$, ignore_unreachable: true, ignore_errors: true, register: got}
    - assert: {that: (got.rc == 137 if inside | bool else got is unreachable)}

- hosts: infra1-svc1
  gather_facts: false
  tasks:
    - block:
        - copy: {content: "echo welcome\n", dest: /etc/profile.d/welcome.sh}
        - {raw: echo in, register: got, failed_when: got.stdout.split() != 'welcome in'.split()}
      always:
        - file: {path: /etc/profile.d/welcome.sh, state: absent}
