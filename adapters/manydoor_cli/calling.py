"""Makes one call, and shows its reply."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import click

from manydoor import Channel, Failure, Reply
from manydoor.doors import Kind
from manydoor_cli.replies import choose_output, show
from manydoor_cli.session import Session, trace_context
from manydoor_cli.terminal import Terminal


class Delivery(NamedTuple):
    """How the user wants a call's result."""

    destination: str | None
    """As `choose_output` gave it."""
    timeout: float | None
    stream: bool = False
    detach: bool = False


def request(
    session: Session,
    kind: Kind,
    name: str,
    arguments: Mapping[str, Any],
    output: str | None,
    timeout: float | None,
    stream: bool = False,
    detach: bool = False,
) -> None:
    """Call a tool, read a resource or get a prompt. Fails as `make_call` does.

    Raises:
        click.UsageError: The options do not go together.
    """
    gateway = session.gateway
    with recording_refusal(session, kind, name):
        if [bool(output), stream, detach].count(True) > 1:
            raise click.UsageError("Give only one of --output, --stream and --detach.")
        delivery = Delivery(choose_output(session, output), timeout, stream, detach)
    make_call(session, partial(gateway.request, kind, name, arguments), delivery)


def make_call(session: Session, call: Callable[[Channel], Awaitable[Reply]], delivery: Delivery) -> None:
    """Make the call, close the project, and show or save the reply.

    Raises:
        Failure: The call failed, its result was not written, or plugin state did not close.
    """
    terminal = Terminal(session)
    channel = terminal.channel(delivery.timeout)._replace(detach=delivery.detach)
    printer = reply = failure = None
    if delivery.stream:
        from manydoor_cli.streaming import ItemPrinter

        printer = ItemPrinter(session)
        channel = channel._replace(items=printer.print)

    async def main(stopping: object) -> None:
        nonlocal reply, failure
        try:
            reply = await call(channel)
        except Failure as raised:
            failure = raised
            raise
        finally:
            terminal.end_progress()

    try:
        session.run(main)
    finally:
        if printer:
            printer.finish(failure)
        if reply and not (
            printer and reply.spec.streams
        ):  # The call ran, even if state then failed to close.
            show(session, reply, delivery.destination)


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
