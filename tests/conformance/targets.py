"""Which of ansible-core's integration targets run. None of them needs a network beyond loopback."""

# `connection` is the generic test of a connection plugin. A name that a version lacks is left out there.
TARGETS = """
    connection ping raw command_shell script copy file fetch template async become environment delegate_to

    add_host adhoc ansiballz_python any_errors_fatal args assemble async_extra_data async_fail become_su become_sudo
    become_unprivileged binary blockinfile blocks changed_when check_mode connection_delegation
    error_from_connection facts_d failed_when find gathering gathering_facts getent group_by handler_race
    handlers ignore_errors include_import interpreter_discovery_python interpreter_discovery_python_delegate_facts
    json_cleanup keyword_inheritance known_hosts lineinfile loop-connection loop-until loop_control loops meta_tasks
    missing-interpreter module-serialization-profiles module_defaults module_no_log module_precedence
    module_tracebacks module_utils module_utils_common.respawn no_log old_style_modules_posix omit
    python_module_rlimit_nofile register remote_tmp replace run_modules set_fact shell slurp stat strategy_free
    strategy_host_pinned strategy_linear task-timeout task_ordering tempfile throttle unicode until
    wait_for_connection want_json_modules_posix
""".split()  # noqa: SIM905

# These hold only where `testhost` is a local connection, so that is what they get, under every engine.
LOCAL: set[str] = set()

# Targets that pass under stock and cannot under hopstack, each with its reason.
DIFFERENCES: dict[str, str] = {}
