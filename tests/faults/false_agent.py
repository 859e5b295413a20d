"""Stands in for a target's Python. It greets the broker, then misbehaves as the end of its name says."""

import json
import os
import select
import signal
import struct
import sys

DATA, HELLO, STARTED, EXIT = 2, 10, 11, 13


def frame(kind, stream, body=b"", size=None):
    return struct.pack(">BII", kind, stream, len(body) if size is None else size) + body


def document(text):
    return struct.pack(">I", len(text)) + text.encode()


manner, marker = sys.argv[0].rpartition("-")[2], sys.argv[sys.argv.index("hopstack-agent") + 1]
signal.alarm(120)
os.write(1, f"{marker}: 0 false-0\n".encode())
read = sys.stdin.buffer.read
read(int(read(8)))
hello = {"user": "root", "expansions": {}, "executable": "false", "names": [], "version": "3.11.0"}
os.write(1, frame(HELLO, 0, document(json.dumps(hello))))
while manner != "stalled":
    kind, stream, size = struct.unpack(">BII", read(9))
    read(size)
    if kind == 1:
        misdeeds = {
            "garbage": b"Segmentation fault\n",
            "oversized": frame(DATA, stream, size=2**31),
            "truncated": frame(DATA, stream, b"half", size=8),
            "unfinished": frame(DATA, stream, b"half", size=8),
            "nested": frame(EXIT, stream, document('{"code": ' + "[" * 10000)),
            "stray": frame(DATA, stream + 1000, b"for another task"),
        }
        os.write(1, frame(STARTED, stream) + misdeeds[manner])
        break
if manner != "truncated":
    # Until the other end of its input is closed, without reading.
    hang_up = select.poll()
    hang_up.register(0, select.POLLHUP)
    hang_up.poll()
