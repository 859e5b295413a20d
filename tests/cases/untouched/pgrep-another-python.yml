# A task looks for the processes of another Python, and ends those of ssh-agent. It must find none of ours.
- hosts: infra1,infra1-svc1
  gather_facts: false
  tasks:
    - command: "{{ item }}"
      loop: ["pgrep -f python3[.]9", "pgrep -f platform[-]python", pkill agent]
      register: found
      failed_when: found.rc != 1
