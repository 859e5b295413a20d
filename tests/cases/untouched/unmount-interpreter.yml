# A play uses a Python on a volume, and /tmp, and then unmounts both. One login's home goes under another login.
- hosts: infra1
  gather_facts: false
  tasks:
    - shell: |
        mount -t tmpfs volume /mnt && python3 -m venv --copies --without-pip /mnt/venv
        mount -t tmpfs -o mode=1777 tmp /tmp
        cp -a /home/deploy /srv/deploy && mount -t tmpfs -o uid=deploy,mode=755 home /home/deploy
        cp -a /srv/deploy/. /home/deploy
    - {ping: , vars: {ansible_python_interpreter: /mnt/venv/bin/python}}
    - own_archive:
    - {ping: , vars: {ansible_user: deploy}}
    - command: umount /mnt /home/deploy
    - raw: umount /tmp
