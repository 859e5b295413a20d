"""Every difference between the versions of ansible-core that concerns workers."""

from __future__ import annotations

import contextlib
import datetime
import functools
import importlib
import inspect
import io
import operator
import sys
from collections.abc import Callable
from typing import Any

from hopstack._plugins.versions import VERSION

from .patches import Patches

VARS_PLUGIN = "ansible.builtin.host_group_vars"
# 2.18 asks a cache whether it has a host, and `memcached` then stores its whole index of hosts.
SAFE_CACHES = tuple(
    f"community.general.{name}" for name in ("pickle", "redis", "yaml", *["memcached"] * (VERSION >= (2, 19)))
)
_WORKER_ARGUMENTS = (
    "final_q",
    "task_vars",
    "host",
    "task",
    "play_context",
    "loader",
    "variable_manager",
    "loaders",
    "worker_id",
)
# How `dump_attrs` dumps a keyword that has keywords of its own, and the names that it uses.
NESTED_DUMP = "serialize" if VERSION < (2, 20) else "dump_attrs"
DUMP_NAMES = ("fattributes", "items", "getattr", "isa", NESTED_DUMP, *["hasattr"] * (VERSION < (2, 20)))
# The names that `TemplateEngine.template` uses.
TEMPLATE_NAMES = (
    *("range", "TRANSFORM_CHAIN_LIMIT", "type", "IGNORE_SCALAR_VAR_TYPES", "isinstance", "str", "TemplateContext"),
    *("current", "stop_on_template", "TemplateMode", "STOP_ON_TEMPLATE", "DeprecatedAccessAuditContext", "when"),
    *("is_top_level", "JinjaCallContext", "_type_transform_mapping", "get", "__name__", "unmask_type_names"),
    *("_AnsibleLazyTemplateMixin", "_try_create", "template", "is_possibly_template", "overrides", "_trust_check"),
    *("TemplateEncountered", "_compile_template", "available_variables", "_post_render_mutation", "Exception"),
    *("defer_template_error", "ALWAYS_FINALIZE", "_finalize_top_level_template_result", "STOP_ON_CONTAINER"),
    "AnsibleTemplateTransformLimitError",
    *["TemplateExpressionWrapper", "expression", "_compile_expression"] * (VERSION >= (2, 21)),
)
_INERT_TAGS = frozenset(("Origin", "TrustedAsTemplate"))
_name_of = operator.attrgetter("__name__")


def worker_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `WorkerProcess`, by name. 2.18 passes them by position."""
    return dict(zip(_WORKER_ARGUMENTS, args, strict=False)) | kwargs


def result_key(result: Any) -> tuple[str, str]:
    host, task = (result.host, result.task) if VERSION >= (2, 19) else (result._host, result._task)
    return host.name, task._uuid


def uncensored(result: Any) -> tuple[Any, Any, dict[str, Any], bool]:
    """Of a result that is on its way to callbacks: the host, the task, the values, and whether any is to be hidden."""
    if VERSION >= (2, 21):
        return result.host, result.task, result.utr.as_result_dict(), bool(result.utr.no_log)
    values = result._return_data if VERSION >= (2, 19) else result._result
    items = values["results"] if isinstance(values.get("results"), list) else ()
    no_log = any(isinstance(part, dict) and part.get("_ansible_no_log") for part in (values, *items))
    return result._host, result._task, values, no_log


def callbacks(tqm: Any) -> list[Any]:
    """2.18 keeps the stdout callback apart from the others."""
    return [*tqm._callback_plugins, *([tqm._stdout_callback] if VERSION < (2, 19) else [])]


def fact_cache_holder(variable_manager: Any) -> tuple[Any, str]:
    """The object, and its attribute, that hold the fact cache plugin. On 2.18 one that fails to load leaves none."""
    return (variable_manager, "_fact_cache") if VERSION >= (2, 19) else (variable_manager._fact_cache, "_plugin")


def fact_cache_plugin(variable_manager: Any) -> Any:
    """From 2.19 on, Ansible holds a plugin that stores its facts through a proxy, which encodes them."""
    plugin = getattr(*fact_cache_holder(variable_manager), None)
    return getattr(plugin, "__wrapped__", plugin)


def fact_host(cache: Any, key: str) -> str:
    """From 2.19 on, a key of a cache that is stored has a prefix."""
    return str(getattr(cache, "_restore_key", str)(key))


def shapes_its_process(variables: dict[str, Any]) -> bool:
    """From 2.21 on, a worker reads this variable once, when it starts."""
    return "ansible_worker_session_isolation" in variables


def prepare_worker() -> None:
    if VERSION < (2, 19):
        from ansible.executor.action_write_locks import action_write_locks

        # The main process adds a lock for each new action. Workers of different ages agree only on the shared one.
        for action in [action for action in action_write_locks if action]:
            del action_write_locks[action]


def watch_shared_variables(patches: Patches, exposed: Callable[[], None]) -> None:
    """In 2.18, `vars` gives a template the play's own lists and dictionaries, which it can change."""
    if VERSION < (2, 19):
        from ansible.template.vars import AnsibleJ2Vars

        patches.after(AnsibleJ2Vars, "__getitem__", lambda _, name: exposed() if name == "vars" else None)


def warning_context() -> Any:
    """From 2.19 on, the class that collects a task's warnings for its result."""
    if VERSION < (2, 19):
        return None
    from ansible.utils import display

    return getattr(display, "_DeferredWarningContext", None) or display._display_utils.DeferredWarningContext


def job_context(task: Any, variables: dict[str, Any], host: Any) -> contextlib.AbstractContextManager[Any]:
    """What `WorkerProcess.run` sets up around its one task."""
    if VERSION < (2, 19):
        return contextlib.nullcontext()
    from ansible._internal._task import TaskContext

    sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
    context: contextlib.AbstractContextManager[Any]
    context = (
        TaskContext(task)
        if VERSION < (2, 21)
        else TaskContext.create(task=task, task_vars=variables, host_name=host.name)
    )
    return context


def has_inert_tags(value: Any) -> bool:
    """From 2.19 on, values have tags. Only those of its origin and of its trust have no effect when one is read."""
    tags = getattr(value, "_ansible_tags_mapping", None)
    return tags is not None and _INERT_TAGS.issuperset(map(_name_of, tags))


def is_literal(value: Any) -> bool:
    """Whether this is text that rendering would give back."""
    is_plain = type(value) is str or (isinstance(value, str) and has_inert_tags(value))
    return is_plain and "{" not in value and not value.startswith("#")


def spare_source_lines(patches: Patches) -> None:
    """From 2.19 on, each deprecation looks for its caller, and has Python find the source of every frame first."""
    if stack := sys.modules.get("ansible.module_utils._internal._stack"):
        patches.override(stack, "_inspect", stack=functools.partial(inspect.stack, context=0))


def watch_requests(patches: Patches, strategy: Any, arrived: Callable[[], None]) -> None:
    """From 2.21 on, a worker waits for the main process to add a host or a group."""
    if VERSION >= (2, 21):
        patches.after(strategy._rpc_queue, "put", lambda _: arrived())


def jinja_environment() -> Any:
    module = "ansible._internal._templating._jinja_bits" if VERSION >= (2, 19) else "ansible.template"
    return importlib.import_module(module).AnsibleEnvironment


def packing_arguments() -> tuple[Any, ...]:
    """The last arguments of `recursive_finder`."""
    if VERSION < (2, 19):
        return ()
    from ansible._internal._ansiballz._builder import ExtensionManager

    return datetime.datetime.now(datetime.UTC), ExtensionManager()


def tag_classes() -> tuple[Any, ...]:
    """Of a value's tags as a whole, and of the two that most values have."""
    if VERSION < (2, 19):
        return ()
    from ansible._internal._datatag._tags import Origin, TrustedAsTemplate
    from ansible.module_utils._internal._datatag import _AnsibleTagsMapping

    return _AnsibleTagsMapping, Origin, TrustedAsTemplate


@functools.cache
def json_types() -> tuple[set[type], ...]:
    """From 2.19 on: the classes of scalars, of lists and of dictionaries, with tags or without, and none lazy."""
    from ansible.module_utils._internal._datatag import AnsibleTaggedObject

    tagged = AnsibleTaggedObject._tagged_type_map
    groups = ((str, int, float, bool, type(None)), (list,), (dict,))
    return tuple({*kinds, *(tagged[kind] for kind in kinds if kind in tagged)} for kinds in groups)


def lazy_containers() -> Any:
    return sys.modules.get("ansible._internal._templating._lazy_containers")


def escapes_backslashes() -> bool:
    """From 2.19 on, the lexer takes this option from the context. 2.18 changes the source beforehand."""
    if VERSION < (2, 19):
        return False
    context = sys.modules["ansible._internal._templating._jinja_bits"]._TemplateCompileContext.current(optional=True)
    return bool(context and context.escape_backslashes)


def preload() -> None:
    """Loads in the main process what each worker would otherwise load for itself."""
    if VERSION >= (2, 19):
        from ansible.module_utils.common.json import Direction, get_module_decoder, get_module_encoder

        get_module_encoder("legacy", Direction.CONTROLLER_TO_MODULE)
        get_module_decoder("legacy", Direction.MODULE_TO_CONTROLLER)
    if VERSION >= (2, 21):
        from ansible._internal._task import UnifiedTaskResult

        for source_is_module in (False, True):
            UnifiedTaskResult.get_result_key_to_resolved_field_mapping(source_is_module=source_is_module)
