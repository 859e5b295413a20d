machine_etc: "{{ site_etc }}/machine"
machine_directories: ["{{ machine_etc }}", "{{ site_run }}"]
machine_packages: "{{ os_base_packages + machine_more_packages }}"
machine_more_packages: []
machine_unwanted_packages: []
machine_package_state: "{{ site_package_state }}"
machine_supported: [debian, redhat]
machine_timezone: UTC
machine_locale: en_US.UTF-8
machine_search_path: [/usr/local/sbin, /usr/local/bin, /usr/sbin, /usr/bin]
machine_exports:
  PATH: "{{ machine_search_path | join(':') }}"
  LANG: "{{ machine_locale }}"
  TZ: "{{ machine_timezone }}"
  CLOUD_REGION: "{{ site_region }}"
  SSL_CERT_FILE: "{{ site_tls_bundle }}"
machine_neighbours: 4096
machine_connections: 262144
machine_open_files: 65536
machine_ipv6: false
machine_tuning:
  - {name: fs.file-max, value: "{{ machine_open_files * 16 }}", wanted: "{{ 'compute' in group_names }}"}
  - {name: net.core.somaxconn, value: "{{ machine_connections // 64 }}"}
  - {name: net.ipv4.neigh.default.gc_thresh2, value: "{{ machine_neighbours }}"}
  - {name: net.ipv4.neigh.default.gc_thresh3, value: "{{ machine_neighbours * 2 }}"}
  - {name: net.ipv6.neigh.default.gc_thresh2, value: "{{ machine_neighbours }}", wanted: "{{ machine_ipv6 }}"}
  - {name: net.ipv6.neigh.default.gc_thresh3, value: "{{ machine_neighbours * 2 }}", wanted: "{{ machine_ipv6 }}"}
machine_drivers:
  - {name: bridge, wanted: true}
  - {name: kvm, wanted: "{{ 'compute' in group_names }}"}
  - {name: openvswitch, wanted: "{{ 'network' in group_names }}"}
  - {name: iscsi_tcp, wanted: "{{ group_names | intersect(['compute', 'volumes']) | length > 0 }}"}
machine_repositories: []
machine_names: "{{ machine_etc }}/names"
machine_name_lines: >-
  {% set lines = [] %}
  {%- for name in groups['all'] | sort %}
  {%- set _ = lines.append([hostvars[name].site_address, name ~ '.' ~ site_domain, hostvars[name].ansible_facts.hostname] | join(' ')) %}
  {%- endfor %}{{ lines | join('\n') }}
machine_resolvers: "{{ groups['resolvers'] | map('extract', hostvars, 'site_address') | list }}"
machine_release:
  name: "{{ site_name }}"
  release: "{{ versions_tag }}"
  branch: "{{ versions_branch }}"
  platform: "{{ site_platform }}"
  contact: "{{ site_owner }}"
