units_wanted: []
units_dir: "{{ site_unit_dir }}"
units_user: root
units_group: "{{ units_user }}"
units_slice: cloud
units_kind: simple
units_after: [network-online.target]
units_restart: on-failure
units_restart_pause: "{{ site_retry_pause }}"
units_stop_wait: 120
units_accounting: [CPU, Memory, Tasks, IO]
units_sandboxed: "{{ not site_in_container }}"
units_sandbox: {PrivateTmp: true, PrivateDevices: "{{ units_sandboxed }}", ProtectHome: "{{ units_user != 'root' }}"}
units_environment: "{{ site_environment | combine({'CLOUD_REGION': site_region}) }}"
units_run_dir: "{{ site_run }}/{{ units_slice }}"
units_live: false
