"""The half of the agent that needs no Ansible: frames, streams, processes and files."""
