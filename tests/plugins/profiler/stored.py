"""Profiles whose contents are known exactly, of a small project."""

import json
import time
from itertools import count

from manydoor_profiler._store import Writer

SHOP = """\
def books(request):
    found = Book.objects.all()
    for book in found:
        name = book.author.name
        score = weigh(
            name, book.price
        )
    connect(password="hunter2-hunter2-hunter2")
    return found


def weigh(name, price):
    first = len(name)
    second = price * 2
    return first + second
"""


def storing(project):
    """Return a function that stores a profile with the given row values and parts, and returns its id."""
    (project / "shop.py").write_text(SHOP)
    writer, ids = Writer(project, 2**30), count()

    def store(url="/books", ms=1000, kind="request", state="ok", status=None, route=None, **parts):
        is_request = kind == "request"
        row = {"id": f"{next(ids):017x}", "time": time.time(), "app": "shop", "kind": kind, "state": state}
        row |= {"method": "GET" if is_request else None, "url": url, "route": route, "ip": None, "ms": ms}
        row |= {"status": status or (200 if is_request else None)}
        row |= {"queries": parts.get("sql", {}).get("count", 0)}
        row |= {"exception": parts.get("exception", {}).get("type")}
        parts = {"request": {"handler": "books (shop.py:1)"}, "python": sampled(), **parts}
        writer.write({**row, "body": json.dumps(parts).encode()})
        return row["id"]

    return store


def events(*entries):
    totals = {key: sum(entry[key] for entry in entries) for key in ("count", "ms")}
    return {**totals, "not_kept": 0, "entries": list(entries)}


def event(text, line=4, count=1, ms=1, **more):
    return {
        "text": text,
        "site": f"shop.py:{line}",
        "count": count,
        "ms": ms,
        "max_ms": ms,
        "at_ms": 0,
        **more,
    }


def sampled(*stacks):
    return {"samples": 100, "stacks": list(stacks)}


def stack(ms, *lines, function="books", **more):
    places = [f"shop.py:{line}" for line in lines]
    return {
        "ms": ms,
        "samples": ms // 5,
        "places": places,
        "function": function,
        "activity": "computing",
        **more,
    }


def error(kind="KeyError", line=13):
    frame = {"at": f"shop.py:{line}", "function": "weigh", "code": "first = len(name)", "app": True}
    return {"type": kind, "message": "no", "frames": [frame]}
