service_root: /srv/roles/{{ service }}
service_settings:
  host: "{{ inventory_hostname }}"
  port: "{{ catalog_0.endpoint_0.port }}"
