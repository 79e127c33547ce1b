"""The CLI's client for `manydoor.testing`: one real process for each request."""

import json
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from manydoor import Failure, Task
from manydoor.doors import STATUS, Form, Kind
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
        return _answer_in(
            self._run(f"{kind}s", _VERBS[kind], *source, "--", name, input=json.dumps(arguments))
        )

    def stream(self, name: str, arguments: Mapping[str, Any], on_item: Callable[[Any], None]) -> None:
        """Run `tools call --stream`.

        Raises:
            Failure: The command reports one.
            RuntimeError: It ends in an unexpected way.
        """
        stage = self._stage
        command = [*stage.command, "--format", "json", "tools", "call", "--stream", "--json", "-", "--", name]
        pipe = subprocess.PIPE
        env = stage.env | stage.credential_variables
        with subprocess.Popen(command, cwd=stage.project, env=env, stdin=pipe, stdout=pipe) as process:
            assert process.stdin
            assert process.stdout
            try:
                with process.stdin:
                    process.stdin.write(json.dumps(arguments).encode())
                for line in map(json.loads, process.stdout):
                    if "error" in line:
                        process.wait()
                        raise Failure(**line["error"])
                    on_item(line["item"] if "item" in line else line["result"])
            except BaseException:
                process.terminate()
                raise
        if process.returncode:
            raise RuntimeError(f"The command exited with {process.returncode}.")

    def submit(self, name: str, arguments: Mapping[str, Any]) -> str:
        """Run `tools call --detach`, and return the task's id."""
        reply = self._run("tools", "call", "--detach", "--json", "-", "--", name, input=json.dumps(arguments))
        return str(reply["task"]["id"])

    def task(self, id: str) -> tuple[bool, Sequence[Form]]:
        """Run `tasks get`."""
        task = Task.from_json(self._run("tasks", "get", id)["task"])
        return task.is_finished, task.questions

    def result(self, id: str) -> Answer:
        """Run `tasks wait`."""
        return _answer_in(self._run("tasks", "wait", id))

    def answer(self, id: str, key: str, fields: Mapping[str, Any] | None) -> None:
        """Run `tasks answer`."""
        given = ["--decline"] if fields is None else ["--json", json.dumps(fields)]
        self._run("tasks", "answer", id, "--key", key, *given)

    def cancel(self, id: str) -> None:
        """Run `tasks cancel`."""
        self._run("tasks", "cancel", id)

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


def _answer_in(reply: Any) -> Answer:
    content = tuple(reply.get("content", ()))
    return Answer(reply["result"], reply.get("untrusted", False), reply.get("redacted", 0), content)


@contextmanager
def connect(stage: Stage) -> Iterator[Shell]:
    """Yield a client for the stage's project. There is nothing to start or stop."""
    yield Shell(stage)
