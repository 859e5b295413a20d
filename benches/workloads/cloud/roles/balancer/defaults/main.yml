balancer_listeners: []
balancer_etc: "{{ site_etc }}/balancer"
balancer_parts: "{{ balancer_etc }}/listeners"
balancer_file: "{{ balancer_etc }}/balancer.conf"
balancer_hosts: "{{ groups['balancer'] }}"
balancer_outer_address: "{{ site_outer_vip }}"
balancer_inner_address: "{{ site_inner_vip }}"
balancer_binds:
  - {address: "{{ balancer_outer_address }}", outer: true}
  - {address: "{{ balancer_inner_address }}", outer: false}
balancer_certificate: "{{ site_tls_dir }}/{{ inventory_hostname }}.pem"
balancer_tls_options: "min {{ site_tls_floor }} ciphers {{ site_tls_ciphers | join(':') }}"
balancer_method: leastconn
balancer_client_wait: 50
balancer_server_wait: "{{ balancer_client_wait }}"
balancer_check_options: "every {{ lb_check_every }}s rise {{ lb_check_rise }} fall {{ lb_check_fall }}"
balancer_active: "{{ balancer_listeners | selectattr('enabled') | list }}"
balancer_member_state: ready
