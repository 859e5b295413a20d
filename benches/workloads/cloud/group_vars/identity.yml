tier_name: identity
tier_port: "{{ catalog_identity_port }}"
tier_secret: "{{ catalog_identity_secret }}"
tier_urls: {public: "{{ catalog_identity_outer }}", internal: "{{ catalog_identity_inner }}"}
tier_backend_tls: "{{ site_tls }}"
tier_programs:
  api: {group: identity, web: true}
  token-sweeper: {group: identity, web: false, enabled: "{{ groups['identity'] | length > 1 }}"}
tier_settings:
  tokens:
    lifetime: "{{ 12 * 3600 }}"
    keys: "{{ site_etc }}/{{ tier_name }}/keys"
    issuer: "{{ catalog_identity_outer }}"
