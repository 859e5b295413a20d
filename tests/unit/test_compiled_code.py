"""The broker takes pip's bytecode only for the very source that it is asked for."""

import marshal
import os
import py_compile
import zlib

from harness import wait_for
from hopstack._bytecode import compiled


def test_an_edit_that_keeps_the_size_and_the_time_of_a_file_is_seen(tmp_path):
    source = tmp_path / "edited.py"
    source.write_text("WORD = 'old'")
    before, cached = source.stat(), os.stat(py_compile.compile(source))

    def edit():
        source.write_text("WORD = 'new'")
        os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
        return source.stat().st_ctime_ns > cached.st_mtime_ns

    wait_for(edit)
    packed = compiled(str(tmp_path), "/root", source.name, False, source.read_bytes())
    assert "new" in marshal.loads(zlib.decompress(packed, -zlib.MAX_WBITS)).co_consts
