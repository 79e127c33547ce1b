"""Gives a server's entries names that are valid on every door. Every command imports this module."""

import re
from collections import Counter
from collections.abc import Mapping

_LONGEST_NAME = 64
_INVALID_CHARACTER = re.compile(r"[^A-Za-z0-9_-]")
_DIGEST_DIGITS = 8


def room_after(mount: str) -> int:
    """How many characters a name may have after the mount's prefix."""
    return _LONGEST_NAME - len(f"{mount}_")


def valid_names(labels: Mapping[str, str], room: int) -> dict[str, str]:
    """Name each key after its label, in at most `room` characters.

    A name that is empty, too long or not unique ends in a digest of its key. Order plays no part, since
    permission rules match these names.
    """
    slugs = {key: _INVALID_CHARACTER.sub("_", label) for key, label in labels.items()}
    uses = Counter(slugs.values())
    names = {}
    for key, slug in slugs.items():
        fits = 0 < len(slug) <= room
        owns_the_slug = uses[slug] == 1 or slug == key
        names[key] = slug if fits and owns_the_slug else with_digest(slug, key, room)
    return names


def with_digest(slug: str, key: str, room: int) -> str:
    """End `slug` in a digest of `key`, within `room` characters."""
    import hashlib

    suffix = "_" + hashlib.sha256(ascii(key).encode()).hexdigest()[:_DIGEST_DIGITS]
    return slug[: room - len(suffix)] + suffix
