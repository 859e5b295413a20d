# A bootstrap task installs a filter plugin into a role's directory on the controller.
# A later task of the same play must be able to use it.
- hosts: infra1
  gather_facts: false
  roles: [toolbox]
  tasks:
    - ping:
    - set_fact: {short: "{{ 'db.example.org' | short_name }}"}
    - delegate_to: localhost
      copy:
        dest: "{{ playbook_dir }}/roles/toolbox/filter_plugins/domains.py"
        content: |
          class FilterModule:
              def filters(self):
                  return {"domain_of": lambda name: name.partition(".")[2]}
    - set_fact: {domain: "{{ 'db.example.org' | domain_of }}"}
    - assert:
        that: [short == 'db', domain == 'example.org']
