"""What a refresh does with settings that differ from the last snapshot's."""

import json
from typing import Any

from manydoor_app._snapshots import Snapshot

_MAX_NAMED = 10


def reconcile(new: Snapshot, last: Snapshot, missing: list[str]) -> str | None:
    """Carry the server's environment over to a new, redacted snapshot, and say which settings differ.

    If variables that the server had were `missing` from the boot, the server's settings are put back.
    """
    server = last["boot"].get("environment", {})
    if server:
        new["boot"]["environment"] = server
    before, after = _settings_of(last), _settings_of(new)
    different = [id for id in {**before, **after} if _value(before, id) != _value(after, id)]
    if not different:
        return None
    names = _listed([id.removeprefix("setting:") for id in different])
    if not missing:
        return f"These settings differ from the last snapshot's: {names}."
    others = [entry for entry in new["entries"] if entry["id"] not in after]
    kept = [before[id] if id in different else after[id] for id in before]
    new["entries"] = [*others, *kept]
    new["note"] = (
        f"The settings are the server's. A refresh without its {_listed(missing)} gave others for: {names}. "
        "Restart the server, or set those variables and refresh."
    )
    return None


def _settings_of(snapshot: Snapshot) -> dict[str, Any]:
    return {entry["id"]: entry for entry in snapshot["entries"] if entry["id"].startswith("setting:")}


def _value(settings: dict[str, Any], id: str) -> str | None:
    return json.dumps(settings[id]["value"]) if id in settings else None


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more
