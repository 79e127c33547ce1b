"""Quotes what a server said in an error: redacted, fenced and bounded."""

import json
from typing import Any

from manydoor import Redactor
from manydoor.doors import fence

_LONGEST_QUOTE = 6000  # The core cuts a longer message, and the end of its fence with it.


def quote_error(text: str, data: Any, redactor: Redactor) -> str:
    """Fence an error's text and data, and say how much of them is cut."""
    halves = [text] if text else []
    if data is not None:
        halves.append(json.dumps(data, ensure_ascii=False))
    if not halves:
        return "It gave no text."
    halves = [redacted for redacted, _ in map(redactor.text, halves)]
    # A long half leaves the other one its room.
    shortest = min(map(len, halves)) if len(halves) > 1 else 0
    room = max(_LONGEST_QUOTE // len(halves), _LONGEST_QUOTE - shortest)
    quote = fence("\n".join(half[:room] for half in halves))
    if cut := sum(len(half[room:]) for half in halves):
        quote += f"\nThe message is cut: {cut} more characters are left out."
    return quote
