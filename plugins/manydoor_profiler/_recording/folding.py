"""Keeps a loop of calls that all differ, such as one for each file name, from filling a collector."""

import os
import re
import sys
from typing import Any

from manydoor_profiler._recording.recording import Recording

_MAX_VARIANTS = 10
_MAX_LINES = 1000
_LAST_PIECE = r"[^/: ]*$"


def add_folded(recording: Recording, collector: str, text: str, **facts: Any) -> None:
    """Do as `Recording.add` does, for the first ten texts or recipients that come from one line.

    Later ones share an entry that is marked `varied`, whose text is their common start and `*`.
    """
    site = facts.get("site") or recording.sites.here(sys._getframe(1))
    lines: dict[object, list[tuple[str, object]]] = recording.state.setdefault(add_folded, {})
    line = (collector, site, facts.get("target"), text.partition(" ")[0] if collector != "mail" else "")
    variants = lines.setdefault(line, []) if len(lines) < _MAX_LINES else lines.get(line, [])
    variant = (text, facts.get("to"))
    if variant in variants:
        facts["site"] = site
    elif len(variants) < _MAX_VARIANTS:
        # Given no site, `add` reads the stack itself, and may learn more there for the new entry.
        variants.append(variant)
    else:
        text = _common_start([text, *(known for known, _ in variants)])
        facts.update(site=site, to=None, varied=True)
    recording.add(collector, text, **facts)


def _common_start(texts: list[str]) -> str:
    start = os.path.commonprefix(texts)  # noqa: RUF071  These are no paths.
    if all(text == start for text in texts):
        return start
    return re.sub(_LAST_PIECE, "*", start, count=1)
