import functools
import json


@functools.cache
def _read(path):
    with open(path) as file:
        return json.load(file)


def pinned(package, path):
    return _read(str(path))[package]


class FilterModule:
    def filters(self):
        return {"pinned": pinned}
