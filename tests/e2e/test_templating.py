"""Templates, warnings and results are those of stock Ansible."""

import pytest
from fixtures import same_as_stock
from harness import NEWEST
from harness.pool import EVERY_CORE

pytestmark = pytest.mark.bears_on("compiled_jinja", "simple_templates", "scopes", "tags")


@pytest.mark.parametrize("core", ["2.19", NEWEST])
def test_text_without_a_brace_is_rendered_where_it_may_be_a_template(player, tmp_path, core):
    (tmp_path / "option").write_text("<< word >>")
    (tmp_path / "header").write_text("#jinja2:variable_start_string:'<<', variable_end_string:'>>'\n<< word >>")
    playbook = """
        - hosts: infra1
          gather_facts: false
          vars: {word: text, ends: {variable_start_string: "<<", variable_end_string: ">>"}}
          tasks:
            - name: Rendered
              snippet:
                value: >-
                  ["{{ lookup('template', files ~ '/option', **ends) }}", "{{ lookup('template', files ~ '/header') }}"]
    """
    assert same_as_stock(player, playbook, "-e", f"files={tmp_path}", core=core).values("Rendered") == [["text"] * 2]


@pytest.mark.parametrize("core", ["2.19", NEWEST])
def test_deprecated_variables_warn_as_under_stock(play, core):
    playbook = """
        - hosts: infra1
          gather_subset: ["!all", "!min", platform]
          vars: {word: text}
          tasks:
            - debug: {msg: "{{ ansible_system }} {{ vars.word }}"}
            - set_fact: {word: changed, ansible_system: other}
            - debug: {msg: "{{ ansible_system }} {{ vars.word }}"}
            - {ping: , remote_user: "{{ ansible_machine[:0] }}root"}
    """

    def said(mode):
        lines = play(playbook, mode=mode, core=core).output.splitlines()
        return sorted(line for line in lines if '"msg"' in line or ("DEPRECATION" in line and "strategy" not in line))

    assert said("hopstack") == said("stock")


@pytest.mark.parametrize("core", EVERY_CORE)
def test_a_callback_sees_the_internal_keys_that_stock_shows_it(player, core):
    playbook = """
        - hosts: infra1
          gather_facts: false
          vars: {inner: {_ansible_own: 1, _ansible_no_log: false, own: _ansible_text}}
          tasks:
            - {name: Nested, debug: {msg: [["{{ inner }}"], {2: "{{ item }}"}, null]}, loop: ["{{ inner }}"]}
            - {name: Returned, snippet: {value: "[[{'_ansible_own': 1, 'own': 2}]]"}}
    """
    assert same_as_stock(player, playbook, core=core).values("Returned")[0][0][0]["own"] == 2
