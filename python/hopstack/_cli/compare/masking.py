"""Takes Ansible's registered secrets out of the runs, so that the report cannot show one, or a part of one."""

from __future__ import annotations

import json
from typing import Any, cast

from hopstack._compat import secrets

from .records import Place, Record


class Masking:
    def __init__(self) -> None:
        self._secrets: set[str] = set()
        self._numbers: dict[frozenset[str], int] = {}

    def learn(self, new: list[str]) -> None:
        """`stdout_lines` has each line of a secret by itself."""
        parts = {part.strip() for secret in new for part in (secret, *secret.splitlines())} - {""}
        self._secrets |= parts
        secrets.register(parts)

    def apply(self, record: Record) -> None:
        if self._secrets:
            record["place"] = cast(Place, {name: self._masked(text) for name, text in record["place"].items()})
            record["result"] = json.dumps(self._masked(json.loads(record["result"])))

    def _masked(self, value: Any) -> Any:
        """A number in the placeholder keeps different secrets different."""
        if isinstance(value, dict):
            return {self._masked(key): self._masked(part) for key, part in value.items()}
        if isinstance(value, list):
            return list(map(self._masked, value))
        text = str(value)
        if value is None or isinstance(value, bool) or secrets.masked(text) == text:
            return value
        found = frozenset(secret for secret in self._secrets if secret in text)
        return secrets.masked(text, f"$REDACTED-{self._numbers.setdefault(found, len(self._numbers) + 1)}$")
