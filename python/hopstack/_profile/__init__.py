"""The callback `hopstack.core.profile`. `docs/profile.md` is its manual."""
