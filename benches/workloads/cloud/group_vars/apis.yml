tier_members: "{{ groups[tier_name] }}"
tier_backend_tls: "{{ site_tls_backends }}"
tier_listener:
  name: "{{ tier_name }}"
  port: "{{ tier_port }}"
  members: "{{ tier_members }}"
  mode: http
  tls: "{{ site_tls_outer }}"
  backend_tls: "{{ tier_backend_tls }}"
  check: "{{ lb_http_check }}"
  headers: "{{ lb_headers }}"
  enabled: "{{ tier_members | length > 0 }}"
tier_admin_listener:
  name: "{{ tier_name }}-admin"
  port: "{{ tier_port + 1 }}"
  allowed: "{{ lb_allowed }}"
  tls: "{{ site_tls_inner }}"
  only_on: "{{ groups['balancer'][:1] }}"
tier_listeners:
  - "{{ tier_listener | combine(tier_listener_changes | default({})) }}"
  - "{{ tier_listener | combine(tier_admin_listener) }}"
