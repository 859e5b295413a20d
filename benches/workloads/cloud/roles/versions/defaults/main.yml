versions_branch: "stable/{{ site_series }}"
versions_tag: "{{ site_release }}"
versions_from_archive: "{{ site_origin == 'archive' }}"
versions_root: "{{ site_opt }}/{{ versions_tag }}"
versions_python: "python{{ ansible_facts['python']['version']['major'] }}"
versions_pins: ["--constraint {{ mirror_pins }}"]
versions_libraries: [sqlalchemy, pymysql, kombu, python-memcached, cryptography]
versions_sources:
  identity: {url: "{{ mirror_git }}/identity", ref: "{{ versions_branch }}"}
  images: {url: "{{ mirror_git }}/images", ref: "{{ versions_branch }}"}
