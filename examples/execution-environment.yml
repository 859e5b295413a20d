# An execution environment for AWX or ansible-navigator that runs every job with hopstack. See docs/running.md.
#
# Put hopstack's wheel in a directory `wheels` beside this file, and run `ansible-builder build -t hopstack-ee`.
version: 3

images:
  base_image:
    # Name yours here. It needs OpenSSH's client, and Python 3.11 or later with pip as /usr/bin/python3.
    name: localhost/ee-base:latest

dependencies:
  ansible_core:
    package_pip: ansible-core==2.19.*
  ansible_runner:
    package_pip: ansible-runner

# With these two, the build needs neither ensurepip nor dnf, so the base image may be of any distribution.
options:
  skip_pip_install: true
build_arg_defaults:
  PKGMGR_PRESERVE_CACHE: always

additional_build_files:
  - src: wheels/hopstack-*.whl
    dest: wheels

additional_build_steps:
  append_final:
    - COPY _build/wheels /tmp/wheels
    - RUN $PYCMD -m pip install --no-cache-dir /tmp/wheels/hopstack-*.whl && rm -r /tmp/wheels
    - ENV ANSIBLE_STRATEGY=hopstack.core.linear
