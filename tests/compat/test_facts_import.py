"""`module_utils.facts` may be imported ahead of a module."""

import subprocess

import pytest
from harness import CORES, venv

pytestmark = pytest.mark.bears_on


@pytest.mark.parametrize("core", CORES)
def test_importing_the_package_looks_at_nothing(core):
    code = """
import os, sys, ansible.module_utils.basic
def watch(event, arguments):
    if event.partition(".")[0] in ("open", "os", "socket", "subprocess", "ctypes", "_thread"):
        assert "/lib/python3" in str(arguments[:1]), (event, arguments)
sys.addaudithook(watch)
os.environ = None
import ansible.module_utils.facts
"""
    subprocess.run([venv(core) / "bin/python", "-B", "-c", code], check=True)
