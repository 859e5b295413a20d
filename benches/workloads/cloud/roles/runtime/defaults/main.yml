runtime_name: runtime
runtime_dir: "{{ versions_root }}/{{ runtime_name }}"
runtime_python: "{{ versions_python }}"
runtime_requirements: []
runtime_base_requirements: [pip]
runtime_all_requirements: "{{ (runtime_base_requirements + runtime_requirements) | unique | sort }}"
runtime_pins: "{{ versions_pins }}"
runtime_index: "{{ mirror_url }}/simple"
runtime_options: "{{ runtime_pins + ['--index-url ' ~ runtime_index, '--find-links ' ~ mirror_wheels] }}"
runtime_builders: >-
  {{ groups['mirror'] | map('extract', hostvars) | selectattr('site_platform', 'eq', site_platform) | map(attribute='inventory_hostname') | list }}
runtime_builder: "{{ runtime_builders | first | default(inventory_hostname) }}"
runtime_prebuilt: "{{ runtime_builder != inventory_hostname }}"
runtime_build_dir: "{{ site_lib }}/wheels/{{ versions_tag }}"
runtime_build_list: "{{ runtime_build_dir }}/{{ runtime_name }}.txt"
runtime_rebuild: false
runtime_build_packages: [python3-venv, xz-utils]
runtime_notes: {}
