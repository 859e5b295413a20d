"""The `hopstack` command. `docs/commands.md` is its manual."""
