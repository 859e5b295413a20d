"""A line with names in it, or a name by itself, gives what it does through Jinja."""

import subprocess

import pytest
from harness import CORES, venv

pytestmark = pytest.mark.bears_on("simple_templates", "scopes")

CODE = r"""
import collections, itertools
from ansible._internal._datatag._tags import Origin, TrustedAsTemplate, VaultedValue
from ansible._internal._templating._engine import LazyOptions, TemplateEngine, TemplateOptions, TemplateOverrides
from ansible._internal._templating._jinja_bits import AnsibleEnvironment
from ansible.module_utils._internal._datatag import AnsibleTagHelper
from ansible.plugins.loader import init_plugin_loader
from hopstack._compat import patches
from hopstack._speedups import scopes as quick_scopes, simple_templates
init_plugin_loader()

def trusted(value, line=1):
    return AnsibleTagHelper.tag(value, [TrustedAsTemplate(), Origin(path="/play.yml", line_num=line)])

def described(value):
    return type(value), value, AnsibleTagHelper.tags(value)

def render(method, source, variables, tag=trusted):
    try:
        return described(method(TemplateEngine(variables=variables), tag(source, 2)))
    except Exception as error:
        return type(error), str(error)

def call(name, **options):
    return lambda engine, source: getattr(engine, name)(source, **options)

def within_a_list(name):
    return lambda engine, source: getattr(engine, name)([source])

def untrusted(source, line):
    return source

secret = VaultedValue(ciphertext="00").tag("secret")
values = [0, -7, trusted(3), True, False, 1.5, None, "", "text", "é\n", "a\r\nb", trusted("text"), trusted("{{ b }}"),
          "{{ b }}", "#jinja2:", secret, b"bytes", [1], {"k": 1}, 10**5000]
templates = ["{{ a }}", "{{a}}", " {{ a }}", "{{ a }}{{ b }}", "/x/{{ a }}.{{ a }} }} \\n é", "{{ a }}\n", "x\r{{ a }}",
             "{{ a }}\x0c\x85", "{{- a }} ", "{{{ a }}", "{{ a }}{# c #}", "#jinja2:trim_blocks:False {{ a }}",
             "x{{ missing }}", *("{{ %s }}" % name for name in "missing true None self not omit range if".split())]
reserved = dict.fromkeys(("true", "None", "self", "not", "if"), "variable")
scopes = [{"a": value, "b": "other", **reserved} for value in values]
scopes.append(collections.ChainMap({"b": 1}, scopes[8]))
expressions = [" a", "a\n", "a.k", "not a", "é", "", *"a missing true None self not omit range if".split()]
other_marks = TemplateOptions(overrides=TemplateOverrides(variable_start_string="<<"))
renderers = [call("template"), call("template", lazy_options=LazyOptions.SKIP_TEMPLATES), call("is_template"),
             call("template", options=other_marks), *map(within_a_list, ["template", "is_template"])]
cases = [*itertools.product(renderers, templates, scopes, [trusted, untrusted]),
         *itertools.product(map(call, ["evaluate_expression", "evaluate_conditional"]), expressions, scopes),
         *itertools.product([call("resolve_variable_expression")], expressions, scopes, [trusted, untrusted])]
expected = list(itertools.starmap(render, cases))
simple_templates.install(patches.Patches())
quick_scopes.install(patches.Patches())
for case, wanted in zip(cases, expected):
    assert render(*case) == wanted, (case, render(*case), wanted)

TemplateEngine._compile_template = AnsibleEnvironment.compile_expression = None
print(render(call("template"), "/{{ a }}/{{ b }}", scopes[1])[1])
print(render(call("evaluate_conditional"), "a", scopes[3])[1])
"""


@pytest.mark.parametrize("core", [core for core in CORES if core >= "2.19"])
def test_values_types_tags_and_errors_are_equal_and_jinja_is_spared(core):
    assert subprocess.check_output([venv(core) / "bin/python", "-c", CODE], text=True) == "/-7/other\nTrue\n"
