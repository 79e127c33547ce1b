"""Puts the page's data, style and scripts into one HTML document."""

import json
from base64 import b64encode
from datetime import datetime
from hashlib import sha256
from importlib.resources import files
from string import Template
from typing import Any

#: In the order in which they are joined. What starts the page comes after them.
_DRAWING_SCRIPTS = ("dom.js", "verdict.js", "timeline.js", "flame.js", "events.js", "profile.js", "index.js")


def file_page(data: dict[str, Any]) -> str:
    """Return a page that holds all its data, to be opened from a file."""
    made = datetime.now().astimezone().isoformat(timespec="seconds")
    return _document({**data, "made": made}, "main.js")


def view_page() -> str:
    """Return a page that holds no profile, and gets one from its MCP Apps host."""
    return _document({"profiles": {}}, "host.js", "view.js")


def _document(data: dict[str, Any], *last_scripts: str) -> str:
    """The document's policy lets only its own style and script apply."""
    # Without a "<", no text can end the element that holds it.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    style = _asset("page.css")
    script = "\n".join(map(_asset, (*_DRAWING_SCRIPTS, *last_scripts)))
    return Template(_asset("page.html")).substitute(
        data=text, style=style, style_hash=_hash(style), script=script, script_hash=_hash(script)
    )


def _asset(name: str) -> str:
    return (files("manydoor_profiler._report") / "assets" / name).read_text("utf-8")


def _hash(source: str) -> str:
    return f"sha256-{b64encode(sha256(source.encode()).digest()).decode()}"
