# Some of the playbooks that DebOps applies to every host.
- import_playbook: debops.debops.service.core
- import_playbook: debops.debops.service.machine
- import_playbook: debops.debops.service.environment
- import_playbook: debops.debops.service.nsswitch
- import_playbook: debops.debops.service.locales
- import_playbook: debops.debops.service.etc_services
- import_playbook: debops.debops.service.root_account
