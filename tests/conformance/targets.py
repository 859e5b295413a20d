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

# Run when they are named, or with --all. The first group is slow, and the second is mostly about the controller.
MORE = """
    find gathering gathering_facts handler_race handlers include_import interpreter_discovery_python_delegate_facts
    known_hosts lineinfile loop-until meta_tasks module_defaults module_precedence module_utils no_log replace
    run_modules set_fact shell slurp stat strategy_free strategy_host_pinned strategy_linear task_ordering throttle
    unicode until wait_for_connection

    ansiballz_debug ansiballz_debugging ansible ansible-console ansible-playbook-callbacks ansible-vault ansible_log
    args argspec assert break_when builtin_vars_prompt cache-plugins callback-dispatch callback_default callback_results
    cli collection_loader collections collections_plugin_namespace conditionals config connection_persistent
    connection_remote_is_local controller data_tagging_controller dataloader debug debugger deprecations display-newline
    embedded_module filter_core filter_encryption fork_safe_stdio gather_facts-errors hash hostname hosts_field
    ignore_unreachable import-role-tasks import_tasks include_import_tasks_nested include_vars include_vars-ad-hoc
    include_when_parent_is_dynamic include_when_parent_is_static include_with_templating includes includes_race
    inventory inventory_cache inventory_constructed jinja2_native_types jinja_plugins json-serialization limit_inventory
    lookup-option-name lookup_config lookup_csvfile lookup_env lookup_file lookup_fileglob lookup_first_found lookup_ini
    lookup_inventory_hostnames lookup_lines lookup_password lookup_pipe lookup_sequence lookup_subelements
    lookup_template lookup_unvault lookup_varnames lookup_vars loop-validation missing_required_lib
    module_utils_ansible_release module_utils_distro noexec old_style_vars_plugins order parsing path_lookups pause
    play_arg_spec play_iterator playbook plugin_filtering plugin_namespace preflight_encoding protomatter
    register_projections rel_plugin_loading result_pickle_error roles roles_arg_spec roles_var_inheritance service
    service_facts set_stats shell-plugins signal_propagation special_vars special_vars_hosts split strategy-external
    systemd tags task-args task-esoterica tasks template_jinja2_non_native templating templating-syntax-errors
    templating_lookup_args templating_lookups templating_settings test_core test_files undefined
    unexpected_executor_exception unsafe_writes unvault var_blending var_inheritance var_precedence var_reserved
    var_templating vars_files wait_for warning-context yaml_parsing
""".split()  # noqa: SIM905

# These hold only where `testhost` is a local connection, so that is what they get, under every engine.
LOCAL = """
    ansiballz_debug ansible ansible-console ansible-vault argspec callback_default cli collections config
    connection_remote_is_local controller data_tagging_controller display-newline gather_facts-errors jinja_plugins
    play_arg_spec preflight_encoding python_module_rlimit_nofile test_files var_reserved yaml_parsing
""".split()  # noqa: SIM905

# Targets that pass under stock and cannot under hopstack, each with its reason.
_PIPELINED = "it looks for the module's file in remote_tmp, and hopstack always pipelines"
_WARNED = "it lists the deprecation warnings, and ansible-core adds one for any third-party strategy"
DIFFERENCES = {
    **dict.fromkeys(("remote_tmp", "shell", "shell-plugins"), _PIPELINED),
    **dict.fromkeys(("data_tagging_controller", "deprecations"), _WARNED),
    "module_tracebacks up to 2.18": "it expects stderr in stdout, as the terminal of an unpipelined call puts it",
}

# Those of TARGETS that make no call through hopstack. They bring a connection plugin, or run no module on the target.
_IDLE = {"connection_delegation", "error_from_connection", "loop-connection", "group_by", "loop_control", "register"}
# These name Ansible's connections, or use the implicit localhost, and only the strategy takes those over.
_STOCK = {"adhoc", "any_errors_fatal", "become_unprivileged", "json_cleanup", "module_tracebacks"}
_STOCK |= {"become_su up to 2.18"}
NO_CALLS = {"hopstack": _IDLE, "transport": _IDLE | _STOCK}

# Words of a reason for leaving the fast path, and the targets that have cause for it.
FALLBACKS = {
    "an async job": """
        ansible-playbook-callbacks async async_extra_data async_fail callback-dispatch callback_default callback_results
        delegate_to no_log noexec test_core wait_for
    """,
    "not a new-style Python module": """
        collections embedded_module fetch gathering_facts interpreter_discovery_python json_cleanup module_precedence
        old_style_modules_posix play_arg_spec want_json_modules_posix
    """,
    "ANSIBLE_KEEP_REMOTE_FILES": "ansiballz_debug become_unprivileged",
    "does not pipeline modules through su": "become become_su fetch",
    "did not start as Python": "missing-interpreter",
    "under a debugger": "ansiballz_debugging",
    "a local task may use the terminal": "connection_delegation fork_safe_stdio",
}
