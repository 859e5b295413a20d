# A task changes a file that openssl.cnf includes. The next module must have the new settings.
- hosts: infra1
  gather_facts: false
  tasks:
    - shell: |
        printf 'openssl_conf = init\n.include /etc/ssl/policy.cnf\n' >/etc/ssl/openssl.cnf
        printf '[init]\nssl_conf = ssl\n[ssl]\nsystem_default = system\n[system]\nMinProtocol = TLSv1.2\n' >/etc/ssl/policy.cnf
    - &ask
      snippet: {code: import ssl, value: "[c['name'] for c in ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).get_ciphers()]"}
      register: ciphers
    - assert: {that: "'TLS_AES_256_GCM_SHA384' in ciphers.value"}
    - lineinfile: {path: /etc/ssl/policy.cnf, line: Ciphersuites = TLS_AES_128_GCM_SHA256}
    - *ask
    - assert: {that: "'TLS_AES_256_GCM_SHA384' not in ciphers.value"}
