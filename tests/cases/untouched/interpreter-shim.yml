# The interpreter is a shim that picks a Python by a version file, as pyenv's does, and a task changes that file.
# The next task must run on the newly chosen Python.
- hosts: infra1
  gather_facts: false
  tasks:
    - shell: |
        for name in old new; do python3 -m venv --without-pip /opt/$name; done
        printf '#!/bin/sh\nexec /opt/${VERSION:-$(cat /etc/python-version)}/bin/python "$@"\n' >/usr/local/bin/shim
        chmod 755 /usr/local/bin/shim; echo old >/etc/python-version
    - &which
      setup: {gather_subset: "!all,!min,python"}
      vars: {ansible_python_interpreter: /usr/local/bin/shim}
    - copy: {dest: /etc/python-version, content: new}
    - *which
    - assert: {that: ansible_facts.python.executable == '/opt/new/bin/python'}
    - {<<: *which, environment: {VERSION: old}}
    - assert: {that: ansible_facts.python.executable == '/opt/old/bin/python'}
