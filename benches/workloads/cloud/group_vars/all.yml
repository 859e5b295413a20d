# For each task in a container, Mitogen renders every variable of the container's machine, and fails on one that reads
# `hostvars`. So the machines have only these, and their play loads the site's other variables itself.
site_name: lab
site_domain: lab.example
site_prefix: "10.80"
site_address: "{{ site_prefix }}.{{ physical_host[-1] }}.{{ 1 if physical_host == inventory_hostname else '1' ~ inventory_hostname[-1] }}"
