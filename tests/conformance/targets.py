"""Which of ansible-core's integration targets run. None of them needs a network beyond loopback."""

# `connection` is the generic test of a connection plugin. A name that a version lacks is left out there.
TARGETS = """
    connection ping raw command_shell script copy file fetch template async become environment delegate_to

    add_host adhoc ansiballz_python any_errors_fatal assemble async_extra_data async_fail become_su become_sudo
    become_unprivileged binary blockinfile blocks changed_when check_mode connection_delegation error_from_connection
    facts_d failed_when getent group_by ignore_errors interpreter_discovery_python json_cleanup keyword_inheritance
    loop-connection loop_control loops missing-interpreter module-serialization-profiles module_no_log
    module_tracebacks module_utils_common.respawn old_style_modules_posix omit
    python_module_rlimit_nofile register remote_tmp task-timeout tempfile want_json_modules_posix
""".split()  # noqa: SIM905

# Run when they are named, or with --all. Most start dozens of playbooks.
MORE = """
    find gathering gathering_facts handler_race handlers include_import interpreter_discovery_python_delegate_facts
    known_hosts lineinfile loop-until meta_tasks module_defaults module_precedence module_utils no_log replace
    run_modules set_fact shell slurp stat strategy_free strategy_host_pinned strategy_linear task_ordering throttle
    unicode until wait_for_connection
""".split()  # noqa: SIM905

# These hold only where `testhost` is a local connection, so that is what they get, under every engine.
LOCAL = {"python_module_rlimit_nofile"}

# Targets that pass under stock and cannot under hopstack, each with its reason.
DIFFERENCES = {"remote_tmp": "it looks for the running module's file in remote_tmp, and hopstack always pipelines"}
