- name: Load the platform's variables
  ansible.builtin.include_vars: "{{ item }}"
  with_first_found: ["{{ site_platform }}.yml", "{{ site_os }}.yml"]

- name: Refuse missing settings
  ansible.builtin.fail:
    msg: "{{ item }} is not set"
  loop: [tier_secret, api_db_secret, api_bus_secret]
  when: not lookup('ansible.builtin.vars', item, default='')

- name: Refuse a change of origin
  ansible.builtin.fail:
    msg: "{{ api_name }} was not installed from {{ api_origin }}"
  when: ansible_facts.ansible_local[api_name].origin | default(api_origin) != api_origin

- name: Install
  ansible.builtin.import_tasks: install.yml

- name: Issue the service's certificates
  ansible.builtin.include_role:
    name: certificates
  vars:
    certificates_wanted: "{{ api_certificates }}"
  when: api_tls | bool

- name: Configure
  ansible.builtin.import_tasks: configure.yml

- name: Register the service
  ansible.builtin.include_tasks: register.yml
  loop: "{{ api_records }}"
  loop_control:
    loop_var: record
    label: "{{ record.kind }}"
  when: api_is_leader

- name: Serve the API
  ansible.builtin.import_role:
    name: gateway
  vars:
    gateway_apps: "{{ api_web_programs }}"

- name: Define the service's units
  ansible.builtin.include_role:
    name: units
  vars:
    units_wanted: "{{ api_units + gateway_units }}"
    units_user: "{{ api_user }}"
    units_slice: "{{ api_name }}"
    gateway_apps: "{{ api_web_programs }}"

- name: Apply the changes
  ansible.builtin.meta: flush_handlers

- name: Migrate
  ansible.builtin.import_tasks: migrate.yml
  when: api_is_last
