- name: Migrate the data
  ansible.builtin.command: cp {{ site_etc }}/facts/{{ api_name }}.fact {{ api_home }}/schema
  when: api_recorded is changed

- name: Check that all members run one version
  ansible.builtin.assert:
    that: api_members | map('extract', hostvars, ['ansible_facts', 'ansible_local', api_name, 'version']) | unique == [api_version]
    quiet: true

- name: Check the schema
  ansible.builtin.command: grep -q {{ api_version }} {{ api_home }}/schema
  changed_when: false
