- name: Make the certificates' directory
  ansible.builtin.file:
    path: "{{ certificates_dir }}"
    state: directory
    mode: "0755"

- name: Trust the issuers
  ansible.builtin.copy:
    content: "{{ item | to_json(sort_keys=true) | b64encode }}\n"
    dest: "{{ site_tls_bundle }}"
    mode: "0644"
  loop: "{{ certificates_trusted }}"

- name: Issue each certificate
  ansible.builtin.include_tasks: issue.yml
  loop: "{{ certificates_all }}"
  loop_control:
    loop_var: certificate
    label: "{{ certificate.name }}"
  vars:
    certificate_path: "{{ certificates_store }}/{{ certificate.name }}"
  when: site_tls | bool
