"""The code behind the plugins of `hopstack.core`.

It lives here because Ansible's collection loader compiles a collection's files anew in every process.
"""
