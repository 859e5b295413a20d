"""Installing outside the checkout, and uninstalling."""

import os
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from harness import NEWEST, OLDEST, ROOT, Result, read_calls, tools, venv
from harness.programs import Programs
from harness.scenes import tasks

# Nothing of the checkout may be importable, and the builds reuse what it has compiled.
ENV = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | {
    "CARGO_TARGET_DIR": os.environ.get("CARGO_TARGET_DIR", str(ROOT / "target")),
    "PYTHONDONTWRITEBYTECODE": "1",
}


def run(*argv, cwd=None):
    subprocess.run(argv, env=ENV, cwd=cwd, check=True, timeout=1800)


def pip(directory, *words):
    run(sys.executable, "-m", "pip", "-q", "--python", directory / "bin/python", *words, cwd=directory)


def wheel(_=None):
    return tools.wheel()


def sdist(directory):
    run(venv("2.19") / "bin/maturin", "sdist", "-o", directory / "dist", cwd=ROOT)
    return next(directory.glob("dist/*.tar.gz"))


def git(_):
    return f"git+{ROOT.as_uri()}"


def contents(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.fixture
def empty(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    return tmp_path / "venv"


def test_wheel_is_abi3_and_holds_the_whole_collection():
    assert "-cp310-abi3-manylinux_" in wheel().name
    with ZipFile(wheel()) as archive:
        packed = {Path(name) for name in archive.namelist()}
    sources = (path for path in (ROOT / "python").rglob("*") if path.suffix in (".py", ".yml", ".json", ".txt"))
    assert {path.relative_to(ROOT / "python") for path in sources} <= packed
    # The namespace is shared with the `ansible` package.
    assert Path("ansible_collections/__init__.py") not in packed


@pytest.mark.parametrize("has_collections", [False, True])
def test_uninstall_leaves_the_venv_as_it_was(empty, has_collections):
    if has_collections:
        neighbour = next(empty.glob("lib/*/site-packages")) / "ansible_collections/other/one/MANIFEST.json"
        neighbour.parent.mkdir(parents=True)
        neighbour.write_text("{}")
    before = contents(empty)
    pip(empty, "install", "--no-deps", "--no-index", wheel())
    run(empty / "bin/hopstack", "--version")
    pip(empty, "uninstall", "-y", "hopstack")
    assert contents(empty) == before


@pytest.mark.slow
@pytest.mark.parametrize("source", [wheel, sdist, git])
def test_installed_copy_runs_the_site(lab, tmp_path, empty, source):
    pip(empty, "install", "ansible-core==2.17.5")
    before = contents(empty)
    pip(empty, "install", source(tmp_path))

    programs, log = Programs(lab, tmp_path), tmp_path / "calls.jsonl"
    env = {"PYTHONPATH": None, "HOPSTACK_CALL_LOG": log, "ANSIBLE_FORKS": 10}
    output = programs.output("ansible-playbook", ROOT / "benches/workloads/site.yml", core=empty, env=env, timeout=600)
    Result("hopstack", 0, output, read_calls(log)).check()
    assert "Errors: 0" in programs.output("hopstack", "doctor", core=empty, env=env)

    pip(empty, "uninstall", "-y", "hopstack")
    assert contents(empty) == before


def test_an_ansible_core_that_is_too_old_stays_and_is_refused(lab, tmp_path, empty):
    pip(empty, "install", "ansible-core==2.14.*")
    before = contents(empty)
    pip(empty, "install", wheel())
    assert before.items() <= contents(empty).items()

    programs = Programs(lab, tmp_path)
    playbook = ["ansible-playbook", programs.write("play.yml", tasks("infra1", "- ping:"))]
    transport = {"ANSIBLE_STRATEGY": None, "ANSIBLE_TRANSPORT": "hopstack.core.ssh"}
    for argv, env, status in ((playbook, {}, 1), (playbook, transport, 2), (["hopstack", "doctor"], {}, 2)):
        done = programs.run(*argv, core=empty, env=env, expect=status)
        said = " ".join((done.stdout + done.stderr).decode().split())
        assert f"hopstack supports ansible-core {OLDEST} to {NEWEST}, and this is 2.14." in said
        assert "Traceback" not in said
