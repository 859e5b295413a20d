- name: Add the service's group
  ansible.builtin.group:
    name: "{{ api_group }}"
    system: true

- name: Add the service's user
  ansible.builtin.user:
    name: "{{ api_user }}"
    group: "{{ api_group }}"
    comment: "{{ api_title }}"
    home: "{{ api_home }}"
    shell: "{{ api_shell }}"
    create_home: false
    system: true

- name: Make the shared directories
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: ["{{ site_lib }}", "{{ site_etc }}/facts"]

- name: Make the service's directories
  ansible.builtin.file:
    path: "{{ item.path }}"
    state: directory
    owner: "{{ item.owner | default(api_user) }}"
    group: "{{ item.group | default(api_group) }}"
    mode: "{{ item.mode | default('0755') }}"
  loop: "{{ api_directories }}"

- name: Record the installation
  ansible.builtin.copy:
    content: "{{ {'origin': api_origin, 'version': api_version} | to_json }}\n"
    dest: "{{ site_etc }}/facts/{{ api_name }}.fact"
    mode: "0644"
  register: api_recorded

- name: Read the record
  ansible.builtin.setup:
    gather_subset: ["!all", "!min", local]
    fact_path: "{{ site_etc }}/facts"

- name: Install the service's packages
  ansible.builtin.package:
    name: "{{ api_packages }}"
    state: "{{ api_package_state }}"
  register: api_installed
  until: api_installed is success
  retries: "{{ site_retries }}"
  delay: "{{ site_retry_pause }}"

- name: Install the service's runtime
  ansible.builtin.import_role:
    name: runtime
  vars:
    runtime_name: "{{ api_name }}"
    runtime_requirements: "{{ api_requirements }}"
    runtime_notes:
      version: "{{ api_version }}"
      source: "{{ api_source.ref }}"
  when: api_origin == 'archive'
