"""The connection plugin. It turns Ansible's objects into plain data for the core."""
