"""Makes one call, and shows its reply."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import click

from manydoor import Channel, Failure
from manydoor.doors import Kind
from manydoor_cli.replies import choose_output, show
from manydoor_cli.session import Session, trace_context
from manydoor_cli.terminal import Terminal


def request(
    session: Session,
    kind: Kind,
    name: str,
    arguments: Mapping[str, Any],
    output: str | None,
    timeout: float | None,
) -> None:
    """Make the call, close the project, and show the reply or save it to `output`.

    Raises:
        Failure: The call failed, its result was not written, or plugin state did not close.
    """
    gateway = session.gateway
    terminal = Terminal(session)
    with recording_refusal(session, kind, name):
        destination = choose_output(session, output)
    reply = None

    async def call(stopping: object) -> None:
        nonlocal reply
        try:
            reply = await gateway.request(kind, name, arguments, terminal.channel(timeout))
        finally:
            terminal.end_progress()

    try:
        session.run(call)
    finally:
        if reply:  # The call ran, even if state then failed to close.
            show(session, reply, destination)


@contextmanager
def recording_refusal(session: Session, kind: Kind, name: str) -> Iterator[None]:
    """Audit and trace a call that fails in the block, before the gateway has it.

    Raises:
        Failure: The block raised it.
        click.UsageError: The block raised it.
    """

    def record(failure: Failure) -> None:
        session.gateway.record_refusal(kind, name, failure, Channel(trace=trace_context()))

    try:
        yield
    except Failure as failure:
        record(failure)
        raise
    except click.UsageError as error:
        record(Failure(error.message, "invalid_argument"))
        raise
