"""The JSON documents of a result and a failure, which `--format json` and the REST door share."""

import json
from typing import Any

from manydoor._model.cut import CutReply
from manydoor._model.errors import Failure
from manydoor._model.pauses import dump_json
from manydoor._model.reply import Reply


def reply_json(reply: Reply, **labels: Any) -> str:
    """`{"result": VALUE}` with `labels`, content and marks, reusing the JSON text that the core made.

    The reply of a call that has detached is `{"task": TASK}`.
    """
    if reply.task:
        return json.dumps({"task": reply.task.to_json()}, separators=(",", ":"))
    others = labels | beside_result(reply)
    if not others:
        return f'{{"result":{reply.json}}}'
    members = json.dumps(others, ensure_ascii=False, separators=(",", ":"))[1:-1]
    return f'{{"result":{reply.json},{members}}}'


def item_lines(reply: Reply) -> bytes:
    """A line of `{"item": VALUE}` for each of the items that `Channel.items` got.

    Each says whether it is `untrusted`. The last also has the `content` and `redacted` of them all.
    """
    start, end = b'{"item":', b',"untrusted":true}\n' if reply.untrusted else b"}\n"
    lines = [start + dump_json(item) + end for item in reply.value[:-1]]
    last = {"item": reply.value[-1]} if reply.value else {}
    return b"".join([*lines, dump_json(last | beside_result(reply)), b"\n"])


def beside_result(reply: Reply) -> dict[str, Any]:
    """`content`, `untrusted` and `redacted`, where they apply."""
    return {"content": reply.content, **reply.marks} if reply.content else reply.marks


def error_json(failure: Failure) -> dict[str, Any]:
    """`{"error": {"code", "message"}}`, with the marks of a reply that was cut."""
    document = {"error": {"code": failure.code, "message": failure.message}}
    return document | failure.marks if isinstance(failure, CutReply) else document
