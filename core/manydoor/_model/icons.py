"""Icons as an author gives them, and as a spec holds them."""

import binascii
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

GivenIcon = str | os.PathLike[str] | Mapping[str, Any]

_LARGEST_FILE = 64 * 1024  # Each list repeats it, once for every entry that has it.
_ADDRESS = r"(?i)https?://[^\s/]\S*|data:image/[^,]+,.+"
_SCHEME = r"[A-Za-z][A-Za-z0-9+.-]+:"  # One letter is a Windows drive.
_SIZE = r"any|[0-9]+[xX][0-9]+"
_KEYS = ("src", "mime_type", "sizes", "theme")
_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".svg": "image/svg+xml",
    ".webp": "image/webp",
    ".gif": "image/gif",
    ".ico": "image/x-icon",
}


def read_icons(given: GivenIcon | Iterable[GivenIcon], folder: Path | None) -> tuple[dict[str, Any], ...]:
    """Make each icon a dict with a `src`, which for a file is a `data:` URI.

    Args:
        given: One icon or several: each a URL, a path, or a mapping whose `src` is either.
        folder: Where a relative path starts. None refuses paths, since the icons may come from outside.

    Raises:
        ValueError: One is no icon. The message says how to put it right.
    """
    is_one = isinstance(given, (str, Mapping)) or not isinstance(given, Iterable)
    icons: Any = [given] if is_one else given
    return tuple(_read_icon(icon, folder) for icon in icons)


def _read_icon(given: Any, folder: Path | None) -> dict[str, Any]:
    icon = _fields_of(given)
    source = icon.get("src")
    if not isinstance(source, (str, os.PathLike)):
        raise ValueError('give each icon as a URL, a path, or a dict with a "src".')
    is_path = isinstance(source, os.PathLike) or not re.match(_SCHEME, source)
    if is_path and folder is not None:
        icon |= _from_file(folder / source)
    elif not (isinstance(source, str) and re.fullmatch(_ADDRESS, source, re.DOTALL)):
        raise ValueError(f"the icon {str(source)[:60]!r} must start with https://, http:// or data:image/.")
    if not isinstance(icon.get("mime_type", ""), str):
        raise ValueError('give an icon\'s mime_type as text, such as "image/png".')
    if icon.get("theme", "light") not in ("light", "dark"):
        raise ValueError('an icon\'s theme is "light" or "dark".')
    if "sizes" in icon:
        icon["sizes"] = _sizes(icon["sizes"])
    return {key: icon[key] for key in _KEYS if key in icon}


def _fields_of(given: Any) -> dict[str, Any]:
    if hasattr(given, "model_dump"):  # The MCP SDK's `Icon`.
        given = given.model_dump()
    if not isinstance(given, Mapping):
        return {"src": given}
    fields = {key: value for key, value in given.items() if value is not None}
    if "mimeType" in fields:
        fields["mime_type"] = fields.pop("mimeType")
    unknown = [str(key) for key in fields if key not in _KEYS]
    if unknown:
        raise ValueError(f"drop {', '.join(unknown)} from the icon. An icon has {', '.join(_KEYS)}.")
    return fields


def _sizes(given: Any) -> list[str]:
    sizes = given.split() if isinstance(given, str) else given
    if not (isinstance(sizes, (list, tuple)) and all(re.fullmatch(_SIZE, str(size)) for size in sizes)):
        raise ValueError('give an icon\'s sizes as in ["48x48"] or ["any"].')
    return list(sizes)


def _from_file(file: Path) -> dict[str, str]:
    mime_type = _TYPES.get(file.suffix.lower())
    if not mime_type:
        raise ValueError(f"the icon {file.name!r} must be a URL, or end in one of {' '.join(_TYPES)}.")
    try:
        with file.open("rb") as opened:
            data = opened.read(_LARGEST_FILE + 1)
    except OSError as error:
        raise ValueError(f"the icon {file} cannot be read ({error.strerror}).") from None
    if len(data) > _LARGEST_FILE:
        raise ValueError(f"the icon {file} is over {_LARGEST_FILE // 1024} KiB. Shrink it, or give a URL.")
    encoded = binascii.b2a_base64(data, newline=False).decode()
    return {"src": f"data:{mime_type};base64,{encoded}", "mime_type": mime_type}
