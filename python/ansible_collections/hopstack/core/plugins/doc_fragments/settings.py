"""The tables of `hopstack._connection.settings`, as documentation. JSON is YAML."""

import json

from hopstack._connection import settings


def _fragment(options: settings.Definitions) -> str:
    return json.dumps({"options": options}, default=str)


class ModuleDocFragment:
    DOCUMENTATION = _fragment(settings.CONNECTION | settings.ROUTE)
    STRATEGY = _fragment(settings.RUN)


for _plugin in ("ssh", "local", *settings.CONTAINERS):
    setattr(ModuleDocFragment, _plugin.upper(), _fragment(settings.of_original(_plugin)))
