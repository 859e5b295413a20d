cache_address: "{{ site_bind_address }}"
cache_port: "{{ kv_port }}"
