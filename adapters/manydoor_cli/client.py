"""The CLI's client for `manydoor.testing`: one real process for each request."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from manydoor import Failure
from manydoor.doors import STATUS, Kind
from manydoor.testing import Answer, Stage

_VERBS = {"tool": "call", "resource": "read", "prompt": "get"}


class Shell:
    """Runs `manydoor --format json`. A command that ends in any unexpected way raises `RuntimeError`."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage

    def list(self, kind: Kind) -> list[dict[str, Any]]:
        """The specs of one kind, as JSON. Raises `Failure` if the command reports one."""
        specs: list[dict[str, Any]] = self._run(f"{kind}s", "list")[f"{kind}s"]
        return [{"description": ""} | spec for spec in specs]

    def request(self, kind: Kind, name: str, arguments: Mapping[str, Any]) -> Answer:
        """Call a tool, read a resource or get a prompt. Raises `Failure` if that fails."""
        source = () if kind == "resource" else ("--json", "-")
        reply = self._run(f"{kind}s", _VERBS[kind], *source, "--", name, input=json.dumps(arguments))
        content = tuple(reply.get("content", ()))
        return Answer(reply["result"], reply.get("untrusted", False), reply.get("redacted", 0), content)

    def _run(self, *words: str, **options: Any) -> Any:
        done = self._stage.run("--format", "json", *words, **options)
        reply = json.loads(done.stdout or "null")
        error = reply.get("error") if reply else None
        expected_status = STATUS[error["code"]].exit if error else 0
        if reply is None or done.returncode != expected_status:
            raise RuntimeError(f"The command exited with {done.returncode}:\n{done.stdout}{done.stderr}")
        if error:
            raise Failure(**error)
        return reply


@contextmanager
def connect(stage: Stage) -> Iterator[Shell]:
    """Yield a client for the stage's project. There is nothing to start or stop."""
    yield Shell(stage)
