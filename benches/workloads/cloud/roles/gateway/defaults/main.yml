gateway_apps: {}
gateway_etc: "{{ site_etc }}/gateway"
gateway_program: "{{ (versions_root ~ '/bin') if versions_from_archive else '/usr/bin' }}/gateway"
gateway_backlog: 128
gateway_buffer: 65535
gateway_request_wait: 600
gateway_tls_options: "{{ site_tls_floor }},{{ site_tls_ciphers | join(':') }}"
gateway_units: >-
  {% set found = [] %}
  {%- for name, app in gateway_apps.items() %}
  {%- set _ = found.append({'name': name, 'user': app.user, 'group': app.user, 'kind': 'notify',
                            'command': gateway_program ~ ' ' ~ gateway_etc ~ '/' ~ name ~ '.ini'}) %}
  {%- endfor %}{{ found }}
