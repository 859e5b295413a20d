"""What happens in a module's own process: all that Ansible's wrapper and a new interpreter would have done."""

from __future__ import annotations

import atexit
import contextlib
import gc
import io
import os
import runpy
import signal
import sys
import time
from typing import TYPE_CHECKING

from . import libraries

if TYPE_CHECKING:
    from .. import messages

REPORT_FD = 3
BUFFERED = frozenset((io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom))


def check_python() -> None:
    """Raises if this Python lacks a private name that is used here to reset or end a process."""
    import platform
    import threading

    for module, name in ((atexit, "_run_exitfuncs"), (platform, "_uname_cache"), (threading, "_shutdown")):
        getattr(module, name)


def run(request: messages.Module, data: bytes, root: str, report: bool) -> int:
    """`data` is the module's arguments if it comes unwrapped, and otherwise Ansible's whole script."""
    report_pipe = os.fstat(REPORT_FD) if report else None
    inherited = len(sys.modules)
    # The collector then knows of the module's objects alone.
    gc.freeze()
    code: object = 1
    uncaught = None
    surroundings: object = None
    try:
        _enter(request, root)
        libraries.refresh()
        surroundings = report and libraries.surroundings()
        if request["unwrapped"]:
            _call(request["name"], request["unwrapped"], data, root)
        else:
            exec(compile(data, "<stdin>", "exec", dont_inherit=True), {"__name__": "__main__"})
            code = 0
    except SystemExit as exit_request:
        code = exit_request.code
    except BaseException as error:
        uncaught = error
    if uncaught is not None:
        code = _report(uncaught)
        # It holds the module's frames, and in them may be temporary files.
        del uncaught
    if code is not None and not isinstance(code, int):
        print(code, file=sys.stderr)
        code = 1
    _shut_down(request["is_builtin"])
    with contextlib.suppress(OSError):
        # The module may have closed the descriptor and opened a file of its own there.
        is_open = report_pipe and os.path.samestat(report_pipe, os.fstat(REPORT_FD))
        if is_open and surroundings == libraries.surroundings():
            os.write(REPORT_FD, " ".join(libraries.imported(inherited)).encode())
    return (code or 0) & 0xFF


def _report(error: BaseException) -> object:
    """Returns what to exit with. A module's own hook may print the result and exit, as that of `file` does up to 2.18.

    As in Python, the hook runs when no exception is being handled.
    """
    try:
        sys.excepthook(type(error), error, error.__traceback__)
    except SystemExit as exit_request:
        return exit_request.code
    except BaseException as failure:
        for heading, shown in (("Error in sys.excepthook:", failure), ("\nOriginal exception was:", error)):
            print(heading, file=sys.stderr)
            sys.__excepthook__(type(shown), shown, shown.__traceback__)
    return 128 + signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1


def _enter(request: messages.Module, root: str) -> None:
    for name, value in request["environment"]:
        os.environb[bytes(name)] = bytes(value)
    time.tzset()
    if "platform" in sys.modules:
        # It holds the host's name.
        sys.modules["platform"]._uname_cache = None  # type: ignore[attr-defined]
    try:
        if request["directory"]:
            os.chdir(bytes(request["directory"]))
            os.environb[b"PWD"] = bytes(request["directory"])
        os.getcwd()
    except OSError:
        home = os.path.expanduser("~")
        os.chdir(home if os.access(home, os.X_OK) else "/")
    if open_files := request["unwrapped"] and request["unwrapped"]["open_files"]:
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (min(hard, open_files), hard))
    if request["executable"]:
        sys.executable = request["executable"]
    import tempfile

    # The wrapper unpacks the module there, so the choice is made now, and fails if no directory is writable.
    tempfile.tempdir = None
    tempfile.gettempdir()
    _allow_a_new_session()
    sys.argv[:] = [""]
    sys.path.insert(0, root)


def _allow_a_new_session() -> None:
    """This process leads a session, so that its signals reach no other task. A module may still ask to lead one."""
    leader = os.getpid()

    def allow(name: str, *own: tuple[int, ...]) -> None:
        real = getattr(os, name)
        setattr(os, name, lambda *ids: None if ids in own and os.getpid() == leader else real(*ids))

    allow("setsid", ())
    allow("setpgrp", ())
    allow("setpgid", (0, 0), (0, leader), (leader, 0), (leader, leader))


def _call(name: str, unwrapped: messages.Unwrapped, params: bytes, root: str) -> None:
    if profile := unwrapped["profile"]:
        from ansible.module_utils._internal._ansiballz import _loader

        more = {"secrets": eval(unwrapped["secrets"], {})} if unwrapped["secrets"] else {}
        _loader.run_module(
            json_params=params, profile=profile, module_fqn=name, modlib_path=root, extensions={}, **more
        )
        return
    from ansible.module_utils import basic

    basic._ANSIBLE_ARGS = params
    runpy.run_module(name, {"_module_fqn": name, "_modlib_path": root}, "__main__", alter_sys=True)
    print('{"msg": "New-style module did not handle its own exit", "failed": true}')


def _shut_down(is_builtin: bool) -> None:
    """The effects of an interpreter's exit. To free each object as well would cost more than most modules do."""
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    gc.collect()
    left = gc.get_objects()
    finalized = {kind for kind in set(map(type, left)) if hasattr(kind, "__del__")} - BUFFERED - {io.FileIO}
    for found in reversed(left) if finalized else ():
        if type(found) in finalized:
            with contextlib.suppress(Exception):
                found.__del__()
    unclosed = [found for found in gc.get_objects() if type(found) in BUFFERED]
    for stream in (*unclosed, sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        with contextlib.suppress(Exception):
            stream.flush()  # type: ignore[union-attr]
    # ansible-core's own modules write nothing through C's streams.
    if not is_builtin:
        _flush_c_streams()


def _flush_c_streams() -> None:
    with contextlib.suppress(ImportError):
        import ctypes

        ctypes.CDLL(None).fflush(None)
