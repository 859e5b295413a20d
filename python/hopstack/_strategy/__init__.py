"""What Ansible loads: the strategies and the connections, with the speed-ups that are on."""
