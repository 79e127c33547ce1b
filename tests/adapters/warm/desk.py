"""A plugin that shows what its process is like."""

import asyncio
import itertools
import logging
import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import helper

from manydoor import Ask, Context, Failure, Plugin

plugin = Plugin("desk")
NOTE = Path(__file__).with_name("note.txt").read_text()
COLOUR = os.environ.get("DESK_COLOUR")


class Tally:
    numbers: Iterator[int]


@plugin.state
def tally(ctx: Context) -> Iterator[Tally]:
    opened = Tally()
    opened.numbers = itertools.count(1)
    yield opened
    (ctx.root / "closed").touch()
    if (ctx.root / "jammed").exists():
        raise OSError


@plugin.tool
def count(tally: Tally) -> int:
    return next(tally.numbers)


@plugin.tool
def pid() -> int:
    return os.getpid()


@plugin.tool
def facts() -> dict:
    import late

    return {"own": "a", "helper": helper.WORD, "late": late.WORD, "note": NOTE, "colour": COLOUR}


@plugin.tool
def place(variable: str = "HOME") -> list:
    return [os.getcwd(), os.environ.get(variable), sys.argv[-1]]


@plugin.tool
def echo(text: str) -> str:
    return text


@plugin.tool
def write(path: str) -> str:
    Path(path).write_text("written")
    return oct(Path(path).stat().st_mode)


@plugin.tool
def noisy(ctx: Context) -> str:
    print("printed")
    logging.getLogger("desk").warning("logged")
    ctx.log("told")
    subprocess.run(["echo", "from a child"])
    return f"read {sys.stdin.read()!r}"


@plugin.tool
def fail(politely: bool) -> None:
    raise Failure("No.", "not_found") if politely else KeyError("no")


@plugin.tool(destructive=True)
def purge(word: Annotated[str, Ask("Which?")]) -> str:
    return f"purged {word}"


@plugin.tool
def spawn() -> int:
    return subprocess.Popen(["sleep", "60"]).pid


@plugin.tool
def print_later(text: str, ctx: Context) -> None:
    def print_when_told():
        while not (ctx.root / "go").exists():
            time.sleep(0.01)
        print(text, flush=True)
        os.write(2, text.encode())
        (ctx.root / "printed").touch()

    threading.Thread(target=print_when_told).start()


@plugin.tool
async def wait(ctx: Context) -> str:
    (ctx.root / "waiting").touch()
    while not (ctx.root / "go").exists():
        await asyncio.sleep(0.01)
    return "went"


@plugin.tool
def block(ctx: Context) -> None:
    with (ctx.root / "waiting").open("a") as runs:
        runs.write("run\n")
    while not (ctx.root / "go").exists():
        time.sleep(0.01)
    (ctx.root / "ran on").touch()


@plugin.resource("desk://notes/{name}")
def notes(name: str) -> str:
    return name
