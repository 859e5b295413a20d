# The lab has no route out, so the roles install only packages that its hosts have.
debops_all_hosts:
  children:
    hosts:
  vars:
    core__base_packages: [bash, dbus]
    # Otherwise `core` folds the facts of its first run into those of its second, and converges only then.
    core__reset_facts: true
