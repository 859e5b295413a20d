api_name: "{{ tier_name }}"
api_title: "{{ api_name | capitalize }} service of {{ site_region }}"
api_verbose: "{{ site_verbose }}"
api_members: "{{ tier_members }}"
api_leader: "{{ api_members | first }}"
api_is_leader: "{{ inventory_hostname == api_leader }}"
api_is_last: "{{ inventory_hostname == api_members | last }}"

api_user: "cloud-{{ api_name }}"
api_group: "{{ api_user }}"
api_shell: /usr/sbin/nologin
api_home: "{{ site_lib }}/{{ api_name }}"
api_etc: "{{ site_etc }}/{{ api_name }}"
api_log: "{{ site_log }}/{{ api_name }}"
api_locks: "{{ api_home }}/locks"
api_file: "{{ api_etc }}/{{ api_name }}.conf"
api_directories:
  - {path: "{{ api_etc }}", owner: root, mode: "0750"}
  - {path: "{{ api_home }}"}
  - {path: "{{ api_locks }}", mode: "0700"}
  - {path: "{{ api_log }}"}

api_origin: "{{ site_origin }}"
api_package_state: "{{ site_package_state }}"
api_packages: "{{ os_api_packages + (os_api_native_packages if api_origin == 'native' else []) }}"
api_source: "{{ versions_sources[api_name] }}"
api_requirements: "{{ ['git+' ~ api_source.url ~ '@' ~ api_source.ref] + versions_libraries + api_more_requirements }}"
api_more_requirements: "{{ ['tracing'] if api_traced else [] }}"
api_version: "{{ versions_tag }}"
api_runtime: "{{ versions_root }}/{{ api_name }}"
api_bin: "{{ (api_runtime ~ '/bin') if api_origin == 'archive' else '/usr/bin' }}"

api_address: "{{ site_bind_address }}"
api_port: "{{ tier_port }}"
api_processes_most: 16
api_processes: "{{ [site_cpus | int * 2, api_processes_most] | min }}"
api_threads: 1
api_page_size: 1000
api_origins: ["{{ site_outer_url }}"]
api_tls: "{{ tier_backend_tls }}"
api_certificate_name: "{{ api_name }}-{{ inventory_hostname }}"
api_certificate: "{{ site_tls_dir }}/{{ api_certificate_name }}.pem"
api_certificates:
  - name: "{{ api_certificate_name }}"
    names: ["{{ site_fqdn }}", "{{ ansible_facts['hostname'] }}", "{{ api_address }}"]
    owner: "{{ api_user }}"

api_db_name: "{{ api_name }}"
api_db_user: "{{ api_db_name }}"
api_db_secret: "{{ (tier_secret ~ 'db') | hash('sha1') }}"
api_db_address: "{{ db_address }}"
api_db_port: "{{ db_port }}"
api_db_url: "{{ db_driver }}://{{ api_db_user }}:{{ api_db_secret }}@{{ api_db_address }}:{{ api_db_port }}/{{ api_db_name }}?{{ db_query }}"
api_db_pool: "{{ db_pool }}"
api_db_pool_burst: "{{ db_pool_burst }}"
api_db_pool_wait: "{{ db_pool_wait }}"
api_db_recycle: "{{ db_recycle }}"
api_db_admin_host: "{{ db_admin_host }}"

api_bus_user: "{{ api_name }}"
api_bus_secret: "{{ (tier_secret ~ 'bus') | hash('sha1') }}"
api_bus_space: "{{ api_name }}{{ '-replicated' if api_bus_replicated else '' }}"
api_bus_replicated: "{{ bus_replicated }}"
api_bus_port: "{{ bus_port }}"
api_bus_url: >-
  {{ bus_scheme }}://{% for member in bus_members %}{{ api_bus_user }}:{{ api_bus_secret }}@{{ member }}:{{ api_bus_port }}{{ '' if loop.last else ',' }}{% endfor %}/{{ api_bus_space }}
api_bus_admin_host: "{{ bus_admin_host }}"
api_events: "{{ bus_events }}"
api_event_topics: "{{ bus_event_topics }}"
api_traced: "{{ catalog_metrics_present and api_verbose }}"

api_kv_servers: "{{ kv_servers }}"
api_kv_lifetime: "{{ kv_lifetime }}"
api_account: "{{ api_name }}"
api_account_secret: "{{ tier_secret }}"
api_account_realm: "{{ auth_realm }}"
api_account_project: "{{ auth_project }}"
api_account_roles: "{{ auth_roles }}"
api_region: "{{ site_region }}"
api_endpoints: "{{ tier_urls | dict2items(key_name='interface', value_name='url') }}"
api_registrar: "{{ site_toolbox }}"

api_limits_body_bytes: "{{ 112 * 1024 }}"
api_limits_header_bytes: 16384
api_limits_requests_per_minute: 600
api_limits_burst: "{{ api_limits_requests_per_minute // 10 }}"
api_limits_clients: 1000
api_limits_idle_seconds: 900

api_logging_level: "{{ 'debug' if api_verbose else 'info' }}"
api_logging_journal: true
api_logging_json: "{{ site_remote_logs }}"
api_logging_facility: local0
api_logging_keep_days: 14
api_logging_rotate_megabytes: 100

api_retries_count: "{{ site_retries }}"
api_retries_pause: 1
api_retries_longest_pause: 30
api_retries_backoff: 2
api_retries_on_deadlock: true
api_retries_on_disconnect: true

api_health_path: /health
api_health_detailed: false
api_health_disable_file: "{{ api_home }}/disabled"
api_health_report_seconds: 10
api_health_down_seconds: 60
api_health_allow_proxied: false

api_quotas_enforced: true
api_quotas_driver: database
api_quotas_items: 1000
api_quotas_gigabytes: 500
api_quotas_reservation_seconds: 86400
api_quotas_recheck: true

api_audit_enabled: false
api_audit_format: json
api_audit_topic: audit
api_audit_ignored_methods: GET,HEAD
api_audit_keep_days: "{{ api_logging_keep_days }}"
api_audit_sign: false

api_records:
  - host: "{{ api_db_admin_host }}"
    kind: databases
    entries: ["{{ api_db_name }} {{ db_charset }}", "grant {{ api_db_name }} {{ api_db_user }} {{ api_db_secret }}"]
  - host: "{{ api_bus_admin_host }}"
    kind: queues
    entries: ["{{ api_bus_space }} {{ api_bus_user }} {{ api_bus_secret }}"]
  - host: "{{ api_registrar }}"
    kind: accounts
    entries: "{{ api_account_roles | map('regex_replace', '^', api_account ~ ' ' ~ api_account_project ~ ' ') | list }}"
  - host: "{{ api_registrar }}"
    kind: endpoints
    entries: "{{ api_endpoints | map(attribute='url') | map('regex_replace', '^', api_region ~ ' ' ~ api_name ~ ' ') | list }}"

api_program_defaults:
  user: "{{ api_user }}"
  group_name: "{{ api_group }}"
  home: "{{ api_runtime }}"
  address: "{{ api_address }}"
  port: "{{ api_port }}"
  processes: "{{ api_processes }}"
  threads: "{{ api_threads }}"
  tls: "{{ api_tls }}"
  certificate: "{{ api_certificate }}"
api_programs: >-
  {% set found = {} %}
  {%- for name, program in tier_programs.items() if program.group in group_names and program.enabled | default(true) %}
  {%- set _ = found.update({api_name ~ '-' ~ name: api_program_defaults | combine(program, {'module': api_name ~ '.' ~ name})}) %}
  {%- endfor %}{{ found }}
api_web_programs: "{{ api_programs | dict2items | selectattr('value.web') | items2dict }}"
api_units: >-
  {% set found = [] %}
  {%- for name, program in api_programs.items() if not program.web %}
  {%- set _ = found.append({'name': name, 'command': api_bin ~ '/' ~ name ~ ' --config ' ~ api_file}) %}
  {%- endfor %}{{ found + [api_purge_unit] }}
api_purge_days: 30
api_purge_unit:
  name: "{{ api_name }}-purge"
  kind: oneshot
  command: "{{ api_bin }}/{{ api_name }}-admin purge --days {{ api_purge_days }}"
  calendar: "*-*-* {{ housekeeping_hour }}:{{ housekeeping_minute }}"

api_settings: "{{ tier_settings | combine(api_setting_changes, recursive=true) }}"
api_setting_changes: {}
api_rules: {}
api_filters: "{{ ['request_id', 'cors'] + (['trace'] if api_traced else []) + ['auth', api_name] }}"
api_files:
  - {src: api.conf.j2, dest: "{{ api_file }}"}
  - {src: pipeline.ini.j2, dest: "{{ api_etc }}/pipeline.ini"}
