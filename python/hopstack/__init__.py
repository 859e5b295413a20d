"""hopstack has no public Python interface: it is used through Ansible's plugins and the `hopstack` command."""
