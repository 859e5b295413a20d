guest_features: [shared_logs]
guest_weight: "{{ 200 if 'backing' in group_names else 100 }}"
