"""The half of the agent that runs modules. `_speedups/warm_interpreter.py` declares what it relies on."""
