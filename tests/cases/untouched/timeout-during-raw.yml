# `raw` has a terminal, which must not hang up when the task meets its `timeout`.
- hosts: infra1:infra1-svc1
  gather_facts: false
  tasks:
    - {raw: "until [ -e /srv/go ]; do sleep 0.1; done; touch /srv/done", timeout: 2, ignore_errors: true}
    - command: touch /srv/go
    - wait_for: {path: /srv/done, timeout: 30}
