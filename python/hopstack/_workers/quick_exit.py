"""Spares `ansible-playbook` the freeing of every object when it exits, unless that could have an effect."""

from __future__ import annotations

import atexit
import contextlib
import functools
import gc
import io
import os
import socket
import sys
from itertools import compress
from multiprocessing.connection import Connection

# The kernel does all that their finalizers would.
DESCRIPTORS = frozenset((io.FileIO, io.BufferedReader, socket.socket, Connection))
BUFFERS = frozenset((io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom))


def _skip_collections() -> None:
    objects = gc.get_objects()
    kinds = list(map(type, objects))
    finalized = {kind for kind in set(kinds) if hasattr(kind, "__del__")}
    streams = [stream for stream in (sys.stdin, sys.stdout, sys.stderr) if stream]
    # Python flushes these itself.
    standard = {id(part) for stream in streams for part in (stream, getattr(stream, "buffer", None))}
    buffers = (found for found in compress(objects, map(BUFFERS.__contains__, kinds)) if id(found) not in standard)
    # Ansible keeps a lock file that has no name. A buffer that has no descriptor raises an error.
    with contextlib.suppress(OSError, ValueError):
        if finalized <= DESCRIPTORS | BUFFERS and all(
            buffer.closed or not os.fstat(buffer.fileno()).st_nlink for buffer in buffers
        ):
            gc.freeze()


@functools.cache
def install() -> None:
    atexit.register(_skip_collections)
