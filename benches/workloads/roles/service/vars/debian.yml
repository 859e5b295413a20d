service_shell: /usr/sbin/nologin
