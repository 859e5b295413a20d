gateway_apps: {}
gateway_etc: "{{ site_etc }}/gateway"
gateway_own_runtime: "{{ versions_from_archive }}"
gateway_dir: "{{ versions_root }}/gateway"
gateway_program: "{{ (gateway_dir ~ '/bin') if gateway_own_runtime else '/usr/bin' }}/gateway"
gateway_requirements: [gateway, setproctitle]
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
