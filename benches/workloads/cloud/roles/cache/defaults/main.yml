cache_address: 127.0.0.1
cache_port: 11211
cache_packages: [procps, netbase]
cache_megabytes: "{{ [cache_megabytes_wanted | default(1024), cache_megabytes_most] | min }}"
cache_megabytes_most: 8192
cache_clients: "{{ 1024 * groups['apis'] | length }}"
cache_threads: "{{ [site_cpus | int, 4] | min }}"
cache_open_files: "{{ cache_clients | int + 128 }}"
cache_verbose: "{{ site_verbose }}"
cache_file: "{{ site_etc }}/cache.conf"
