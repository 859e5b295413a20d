"""The hashes of functions, and the table that holds them."""

import pytest
from harness import ROOT
from hopstack import _speedups
from hopstack._compat import source

from tools import record

ORIGINAL = b"class A:\n    def f(self, x=1):\n        return g(x, 'a')\n"


@pytest.mark.parametrize(
    ("text", "is_same"),
    [
        (
            b'class A:\r\n\r\n  def f(self, x: int = 1) -> str:\r\n    "Says."\r\n    return g(\r\n x, "a",)  # so\r\n',
            True,
        ),
        (ORIGINAL + b"    def other(self): pass\n", True),
        (ORIGINAL.replace(b"x=1", b"x=True"), False),
        (ORIGINAL.replace(b"'a'", b"b'a'"), False),
        (ORIGINAL.replace(b"    def", b"    @cache\n    def"), False),
        (ORIGINAL + b"    if NEW:\n        def f(self): pass\n", False),
    ],
)
def test_a_hash_goes_by_what_the_code_does(text, is_same):
    assert (source.function_hash(text, "A.f") == source.function_hash(ORIGINAL, "A.f")) == is_same


def test_a_function_may_be_absent_only_where_it_is_known_to_be(monkeypatch):
    table, changes = {}, []
    for release, text in (("2.18.0", b"other = 1"), ("2.19.0", ORIGINAL), ("2.19.1", ORIGINAL + b"# more")):
        monkeypatch.setattr(source, "read", lambda _, text=text: text)
        monkeypatch.setattr(source, "release_of", lambda _, release=release: release)
        table, changed = record.updated(table, {"ansible.a": {"A.f": ["pool"]}})
        changes.append(len(changed))
    assert changes == [1, 1, 0]
    monkeypatch.setattr(source, "table", lambda: table)
    for release, unchecked in (("2.18.10", set()), ("2.19.2", {"A.f"}), ("2.22.0rc1", {"A.f"})):
        monkeypatch.setattr(source, "release_of", lambda _, release=release: release)
        assert source.unchecked_in("ansible.a", b"renamed = 1") == unchecked
        assert not source.unchecked_in("ansible.a", ORIGINAL + b"new = 1")


def test_releases_are_in_order():
    releases = ["2.9.27", "2.22.0a1", "2.22.0b2", "2.22.0b10", "2.22.0rc1", "2.22.0", "2.22.1", "2.22.10"]
    assert sorted(set(releases), key=source.in_order) == releases


def test_recording_keeps_nothing_if_the_tests_fail(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(source, "TABLE", tmp_path / "checked.json")
    monkeypatch.setattr(record, "declared", lambda: {"ansible.vars.clean": {"namespace_facts": ["facts"]}})
    source.TABLE.write_text("{}")
    assert record.main(["false"]) and source.TABLE.read_text() == "{}"
    assert "+def namespace_facts(facts)" in capsys.readouterr().out
    assert (
        not record.main(["sh", "-c", 'test "$0" = --speedups=facts']) and "namespace_facts" in source.TABLE.read_text()
    )


def test_the_table_has_just_the_declared_functions_and_each_exists_somewhere():
    recorded = {module: checked["functions"] for module, checked in source.table().items()}
    assert {module: set(names) for module, names in record.declared().items()} == {
        module: set(names) for module, names in recorded.items()
    }
    assert all(set(history.values()) != {source.ABSENT} for names in recorded.values() for history in names.values())


def test_each_speedup_gives_its_reason_and_is_in_the_manual():
    manual = (ROOT / "docs/settings.md").read_text()
    for name in _speedups.names():
        assert _speedups.module(name).__doc__.startswith("Saves ") and f"| `{name}` |" in manual
