- name: Check the platform
  ansible.builtin.assert:
    that: site_os in machine_supported
    quiet: true

- name: Load the platform's variables
  ansible.builtin.include_vars: "{{ item }}"
  with_first_found: ["{{ site_platform }}.yml", "{{ site_os }}.yml"]

- name: Make directories
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
    mode: "0755"
  loop: "{{ machine_directories }}"

- name: Record the release
  ansible.builtin.copy:
    content: "{{ machine_release | to_nice_yaml }}"
    dest: "{{ machine_etc }}/release"
    mode: "0644"

- name: Set the environment
  ansible.builtin.blockinfile:
    path: "{{ machine_etc }}/environment"
    block: "{{ machine_exports.items() | map('join', '=') | join('\n') }}"
    create: true
    mode: "0644"

- name: Add repositories
  ansible.builtin.copy:
    content: "{{ item.source }}"
    dest: "{{ machine_etc }}/{{ item.name }}.sources"
    mode: "0644"
  loop: "{{ machine_repositories }}"

- name: Install packages
  ansible.builtin.package:
    name: "{{ machine_packages + os_machine_packages }}"
    state: "{{ machine_package_state }}"
  register: machine_installed
  until: machine_installed is success
  retries: "{{ site_retries }}"
  delay: "{{ site_retry_pause }}"

- name: Remove packages
  ansible.builtin.package:
    name: "{{ machine_unwanted_packages }}"
    state: absent
  when: machine_unwanted_packages | length > 0

- name: Tune the kernel
  ansible.builtin.include_tasks: kernel.yml
  when: not site_in_container

- name: Name the site's hosts
  ansible.builtin.include_tasks: names.yml
