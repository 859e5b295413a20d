- name: Install the cache's packages
  ansible.builtin.package:
    name: "{{ cache_packages }}"
    state: "{{ site_package_state }}"

- name: Configure the cache
  ansible.builtin.template:
    src: cache.conf.j2
    dest: "{{ cache_file }}"
    mode: "0644"

- name: Make the cache's log
  ansible.builtin.file:
    path: "{{ site_log }}/cache"
    state: directory
    mode: "0750"
  when: cache_verbose | bool
