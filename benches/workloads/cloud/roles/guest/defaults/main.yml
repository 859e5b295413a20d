guest_machine: "{{ physical_host }}"
guest_record: "{{ site_etc }}/guests/{{ inventory_hostname }}.conf"
guest_shares:
  - {source: "{{ site_log }}/{{ inventory_hostname }}", target: "{{ site_log }}"}
guest_more_shares: []
guest_options:
  address: "{{ site_address }} via {{ hostvars[guest_machine].site_address }}"
  weight: "{{ guest_weight }}"
guest_may_restart: false
guest_start_wait: 60
