site_region: "{{ site_name }}-1"
site_series: 12
site_release: "{{ site_series }}.4.0"
site_verbose: false
site_owner: "operations@{{ site_domain }}"
site_banner: "Managed by Ansible for {{ site_region }}, release {{ site_release }}"

site_etc: /etc/cloud
site_opt: /opt/cloud
site_lib: /var/lib/cloud
site_log: /var/log/cloud
site_run: "{{ site_lib }}/run"
site_unit_dir: "{{ site_etc }}/units"

site_first_machine: "{{ groups['hosts'] | first }}"
site_in_container: "{{ physical_host != inventory_hostname }}"
site_os: "{{ ansible_facts['os_family'] | lower }}"
site_platform: "{{ ansible_facts['distribution'] | lower }}-{{ ansible_facts['distribution_major_version'] }}-{{ ansible_facts['architecture'] }}"
site_cpus: "{{ [ansible_facts['processor_vcpus'] | default(2) // ansible_facts['processor_threads_per_core'] | default(1), 1] | max }}"
site_package_state: present
site_origin: archive
site_retries: 5
site_retry_pause: 2

site_subnet: "{{ site_prefix }}.0.0/16"
site_rack: "{{ groups['hosts'].index(physical_host) + 1 }}"
site_fqdn: "{{ inventory_hostname }}.{{ site_domain }}"
site_bind_address: "{{ site_bind_override | default(site_address) }}"
site_inner_vip: "{{ site_prefix }}.0.10"
site_outer_vip: 192.0.2.10
site_inner_name: "inner.{{ site_domain }}"
site_outer_name: "cloud.{{ site_domain }}"
site_trusted_networks: ["{{ site_subnet }}", 127.0.0.0/8]
site_own_resolvers: "{{ groups['resolvers'] | length > 0 }}"
site_remote_logs: "{{ groups['log_sinks'] | length > 0 }}"

site_proxy: ""
site_unproxied: [localhost, "{{ site_inner_name }}", "{{ site_outer_name }}"]
site_environment: "{{ {'https_proxy': site_proxy, 'no_proxy': site_unproxied | join(',')} if site_proxy else {} }}"

site_tls: true
site_tls_outer: "{{ site_tls }}"
site_tls_inner: false
site_tls_backends: "{{ site_tls and site_tls_inner }}"
site_tls_floor: TLSv1.2
site_tls_ciphers: [ECDHE+AESGCM, ECDHE+CHACHA20, "!aNULL"]
site_tls_dir: "{{ site_etc }}/tls"
site_tls_issuer: "{{ site_name | capitalize }} Services CA"
site_tls_bundle: "{{ site_tls_dir }}/{{ site_tls_issuer | lower | replace(' ', '-') }}.pem"
site_outer_scheme: "{{ site_tls_outer | ternary('https', 'http') }}"
site_inner_scheme: "{{ site_tls_inner | ternary('https', 'http') }}"
site_outer_url: "{{ site_outer_scheme }}://{{ site_outer_name }}"
site_inner_url: "{{ site_inner_scheme }}://{{ site_inner_name }}"

site_toolbox: "{{ groups['toolbox'] | first }}"
site_toolbox_python: "{{ site_toolbox_interpreter | default('/usr/bin/python3') }}"
site_seed: "{{ site_name }}-is-not-a-secret"
