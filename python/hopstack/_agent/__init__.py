"""The agent, which runs on targets: Python 3.8 or later, and the standard library alone.

These files are compiled into the Rust core as text (`src/hop/bundle.rs`) and sent over stdin.
"""
