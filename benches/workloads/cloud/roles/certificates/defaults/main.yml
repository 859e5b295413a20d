certificates_wanted: []
certificates_dir: "{{ site_tls_dir }}"
certificates_signer: "{{ site_first_machine }}"
certificates_store: "{{ site_lib }}/authority"
certificates_issuer: "{{ site_tls_issuer }}"
certificates_issuers:
  - {name: "{{ site_name | capitalize }} Root CA", days: "{{ certificates_days * 20 }}", trusted: false}
  - {name: "{{ certificates_issuer }}", days: "{{ certificates_days * 5 }}", trusted: true}
certificates_trusted: "{{ certificates_issuers | selectattr('trusted') | list }}"
certificates_days: 365
certificates_key_kind: ecdsa
certificates_key_bits: "{{ 256 if certificates_key_kind == 'ecdsa' else 3072 }}"
certificates_renew: false
certificates_mode: "0640"
certificates_more: "{{ query('ansible.builtin.vars', *query('ansible.builtin.varnames', '^certificates_for_')) | flatten }}"
certificates_all: "{{ (certificates_wanted + certificates_more) | rejectattr('skip', 'defined') | list }}"
