"""Saves a fork, and cold caches, for each task: a worker runs many, and is told all that a new fork would inherit.

`_pool/` does the work.
"""

from . import Speedup

SPEEDUP = Speedup(
    {
        "ansible._internal._display_utils": "DeferredWarningContext.capture",
        "ansible._internal._plugins._cache": "PluginInterposer._restore_key",
        "ansible._internal._task": "TaskContext.create TaskContext.flush_new_secrets",
        "ansible.executor.action_write_locks": "action_write_locks",
        "ansible.executor.process.worker": "WorkerProcess",
        "ansible.executor.task_queue_manager": "FinalQueue TaskQueueManager.has_dead_workers",
        "ansible.inventory.data": """InventoryData.add_host InventoryData.add_group InventoryData.remove_host
            InventoryData.remove_group InventoryData.get_host""",
        "ansible.inventory.group": "Group.set_variable Group.add_child_group Group.set_priority",
        "ansible.inventory.host": "Host.set_variable Host.add_group Host.remove_group",
        "ansible.inventory.manager": "InventoryManager.refresh_inventory InventoryManager.reconcile_inventory",
        "ansible.module_utils._internal._secrets": "NewSecretTracker SecretMasker.register_secret_texts",
        "ansible.parsing.dataloader": "DataLoader.load_from_file DataLoader.path_dwim_relative_stack",
        "ansible.playbook.base": "FieldAttributeBase.squash",
        "ansible.plugins.cache": "BaseFileCacheModule.get BaseFileCacheModule.set",
        "ansible.plugins.loader": """PluginLoader.__init__ PluginLoader._load_config_defs PluginLoader.get_with_context
            PluginLoader._load_module_source Jinja2Loader.get_with_context
            PluginLoader._find_plugin_legacy Jinja2Loader._ensure_non_collection_wrappers""",
        "ansible.plugins.strategy": """StrategyBase._queue_task StrategyBase._wait_on_pending_results
            StrategyBase.add_tqm_variables results_thread_main""",
        "ansible.plugins.strategy.free": "StrategyModule.run",
        "ansible.plugins.strategy.linear": "StrategyModule.run",
        "ansible.plugins.vars.host_group_vars": "VarsModule",
        "ansible.template.vars": "AnsibleJ2Vars.__getitem__",
        "ansible.utils.display": "_DeferredWarningContext.capture",
        "ansible.vars.fact_cache": "FactCache",
        "ansible.vars.manager": """VariableManager.__init__ VariableManager.get_vars VariableManager.clear_facts
            VariableManager._get_magic_variables VariableManager.set_host_facts VariableManager.set_host_variable
            VariableManager.set_nonpersistent_facts""",
        "ansible.vars.plugins": "_prime_vars_loader _load_vars_plugins_order",
        "jinja2.runtime": "Context.call",
    },
    switch="pool",
)
