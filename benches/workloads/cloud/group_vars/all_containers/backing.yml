db_port: 3306
db_address: "{{ site_inner_vip }}"
db_members: "{{ groups['database'] | map('extract', hostvars, 'site_address') | list }}"
db_driver: mysql+pymysql
db_charset: utf8mb4
db_tls: "{{ site_tls }}"
db_query: "charset={{ db_charset }}{% if db_tls | bool %}&ssl_ca={{ site_tls_bundle }}{% endif %}"
db_pool: 5
db_pool_burst: "{{ db_pool * 10 }}"
db_pool_wait: 30
db_recycle: 600
db_admin: admin
db_admin_host: "{{ site_toolbox if groups['toolbox'] else groups['database'][0] }}"

bus_group: queue
bus_scheme: amqp
bus_tls: "{{ site_tls }}"
bus_port: "{{ bus_tls | bool | ternary(5671, 5672) }}"
bus_members: "{{ groups[bus_group] | map('extract', hostvars, 'site_address') | list }}"
bus_replicated: "{{ groups[bus_group] | length > 2 }}"
bus_heartbeat: 60
bus_admin_host: "{{ groups[bus_group] | first }}"
bus_events: "{{ groups['metrics'] | length > 0 }}"
bus_event_topics: "{{ ['events'] + (['records'] if groups['dns'] else []) }}"

kv_port: 11211
kv_members: "{{ groups['cache'] | map('extract', hostvars, 'site_address') | list }}"
kv_servers: "{{ kv_members | map('regex_replace', '$', ':' ~ kv_port) | join(',') }}"
kv_lifetime: 300
kv_secret: "{{ (site_seed ~ 'kv') | hash('sha1') }}"

mirror_port: 8181
mirror_url: "{{ site_inner_url }}:{{ mirror_port }}"
mirror_git: "{{ mirror_url }}/git"
mirror_wheels: "{{ mirror_url }}/wheels/{{ site_release }}/{{ site_platform }}"
mirror_pins: "{{ mirror_url }}/pins/{{ site_series }}.txt"
mirror_builder: "{{ groups['mirror'] | first }}"

auth_realm: default
auth_project: services
auth_admin: admin
auth_admin_secret: "{{ (site_seed ~ auth_admin) | hash('sha1') }}"
auth_url: "{{ catalog_identity_inner }}"
auth_insecure: false
auth_roles: [service, reader]

lb_check_every: 12
lb_check_rise: 2
lb_check_fall: 3
lb_http_check: "GET /health HTTP/1.1 Host:{{ site_inner_name }}"
lb_allowed: "{{ site_trusted_networks + lb_also_allowed | default([]) }}"
lb_headers:
  - "Strict-Transport-Security max-age={{ 365 * 24 * 3600 }}"
  - "Content-Security-Policy default-src {{ site_outer_url }}"
