"""Tools that stream, ask and run as tasks. Files are how a test holds one back, or sees what it did."""

import asyncio
import itertools
import os
import time
from collections.abc import AsyncIterator, Iterator
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, SecretStr

from manydoor import Ask, Context, Failure, Image, Plugin

plugin = Plugin("jobs")


class Row(BaseModel):
    number: int
    note: str = ""


class Release(BaseModel):
    region: Literal["eu", "us"]
    replicas: Annotated[int, Field(ge=1)] = 1
    day: date | None = None


def note(file: str, line: object) -> None:
    with open(file, "a") as stream:
        stream.write(f"{line}\n")


def wait_for(gate: str, ctx: Context) -> None:
    while gate and not Path(gate).exists() and not ctx.cancelled:
        time.sleep(0.01)


# Streams


@plugin.tool(read_only=True)
def rows(count: int, ctx: Context, gate: str = "") -> Iterator[Row]:
    for number in range(count):
        yield Row(number=number)
        wait_for(gate, ctx)


@plugin.tool(read_only=True)
async def async_rows(count: int, gate: str = "") -> AsyncIterator[Row]:
    for number in range(count):
        yield Row(number=number)
        while gate and not Path(gate).exists():
            await asyncio.sleep(0.01)


@plugin.tool(read_only=True)
def endless(trace: str, padding: int = 1000) -> Iterator[Row]:
    number = 0
    try:
        for number in itertools.count():
            yield Row(number=number, note=" " * padding)
    finally:
        note(trace, number)


@plugin.tool(read_only=True)
async def async_endless(trace: str, padding: int = 1000) -> AsyncIterator[Row]:
    number = 0
    try:
        for number in itertools.count():
            yield Row(number=number, note=" " * padding)
    finally:
        await asyncio.sleep(0)
        note(trace, number)


@plugin.tool(read_only=True, timeout=1)
def breaking(how: Literal["failure", "type", "timeout"], ctx: Context) -> Iterator[int]:
    yield from (1, 2)
    if how == "failure":
        raise Failure("The source has gone.", "not_found")
    if how == "timeout":
        wait_for("never", ctx)
    yield "three"


@plugin.tool(read_only=True)
def texts(pieces: list[str], pause: float = 0) -> Iterator[str]:
    for piece in pieces:
        yield piece
        time.sleep(pause)


@plugin.tool(read_only=True, untrusted=True)
def outside() -> Iterator[str]:
    yield from ("one\n", "two\nlines", "\x1b[2J ")


@plugin.tool(read_only=True)
def plain() -> int:
    return 7


# Questions


@plugin.tool
def confirm(ctx: Context, trace: str) -> str:
    note(trace, "ran")
    if not ctx.ask("Go on?", bool):
        return "stopped"
    return f"{ctx.ask('How many?', int)} more"


@plugin.tool(timeout=0.5)
async def release(ctx: Context) -> Release:
    return await ctx.ask("Release where?", Release)


@plugin.tool
def optional(ctx: Context) -> str:
    return ctx.ask("Which name?", default="nobody")


@plugin.tool
def sign_in(ctx: Context) -> str:
    return f"signed in with {ctx.ask('The code?', SecretStr).get_secret_value()}"


@plugin.tool
def interview(ctx: Context) -> Iterator[str]:
    yield "before"
    yield ctx.ask("Which name?")


# Tasks


@plugin.tool(task=True)
def export(year: int, ctx: Context, gate: str = "", trace: str = "", total: int = 2) -> Row:
    if trace:
        note(trace, os.getpid())
    ctx.progress(1, total, "reading")
    ctx.log("Begun.")
    wait_for(gate, ctx)
    if ctx.cancelled and trace:
        note(trace, "cancelled")
    return Row(number=year, note="postgres://app:s3cr3t@db/shop")


@plugin.tool(task=True, idempotent=True)
def rebuild(ctx: Context, gate: str, trace: str) -> int:
    note(trace, os.getpid())
    wait_for(gate, ctx)
    return len(Path(trace).read_text().split())


@plugin.tool(task=True, idempotent=True)
def crash(trace: str) -> None:
    note(trace, os.getpid())
    os._exit(1)


@plugin.tool(task=True)
def refuse(bug: bool = False) -> None:
    if bug:
        raise ValueError
    raise Failure("No such year: password=hunter2x", "not_found")


@plugin.tool(task=True)
async def deploy(ctx: Context) -> str:
    release = await ctx.ask("Release where?", Release)
    return f"{release.replicas} in {release.region}" if await ctx.ask("Sure?", bool) else "stopped"


@plugin.tool(task=True, destructive=True)
def wipe(table: Annotated[str, Ask("Which table?")]) -> str:
    return f"wiped {table}"


@plugin.tool(task=True)
def connect(ctx: Context, key: SecretStr, gate: str = "") -> str:
    wait_for(gate, ctx)
    return f"connected with {key.get_secret_value()}"


@plugin.tool(task=True, reveals_secrets=True)
def mint() -> str:
    return "password=freshly-minted-1"


@plugin.tool(task=True)
def exact(amount: Decimal, data: bytes, big: int) -> list[str]:
    return [str(amount), data.hex(), str(big)]


@plugin.tool(task=True, untrusted=True)
def picture() -> Image:
    return Image(b"\x89PNG\r\n\x1a\n")


@plugin.tool(task=True, idempotent=True)
def surroundings(name: str, ctx: Context, gate: str = "", trace: str = "") -> list[str]:
    if trace:
        note(trace, os.getpid())
    wait_for(gate, ctx)
    return [os.environ.get(name, ""), os.getcwd()]


@plugin.tool(task=True)
def numbers(count: int) -> Iterator[int]:
    yield from range(count)


@plugin.tool(task="required")
def batch() -> str:
    return "done"


# Changes


@plugin.resource("jobs://stock/{item}")
def stock(item: str) -> int:
    return 1


@plugin.tool(task=True)
def restock(item: str) -> None:
    plugin.changed(f"jobs://stock/{item}")


@plugin.tool
def sell(item: str) -> None:
    plugin.changed(f"jobs://stock/{item}")
