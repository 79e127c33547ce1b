"""The plugin that the gRPC tests serve."""

import asyncio
import os
import subprocess
import time
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel

from manydoor import Context, Failure, Image, Plugin

plugin = Plugin("demo")
arrived = []


class Order(BaseModel):
    id: int
    status: Literal["open", "paid"]
    note: str | None = None
    parts: list["Order"] = []


@plugin.tool(read_only=True)
def add(a: int, b: int = 10) -> int:
    """Add two numbers.

    Args:
        a: The first number.
    """
    return a + b


@plugin.tool
def find(status: Literal["open", "paid"], ids: list[int] = [7], note: str | None = "x") -> list[Order]:  # noqa: B006
    return [Order(id=one, status=status, note=note) for one in ids]


@plugin.tool
def echo(value: Any):
    return value


@plugin.tool
def fail(message: str, code: str = "failed") -> None:
    raise Failure(message, code)


@plugin.tool(untrusted=True)
def leak() -> str:
    return "postgres://ann:hunter2-hunter2@db/shop"


@plugin.tool
def picture() -> Image:
    return Image(b"\x89PNG")


@plugin.tool
def denied(hidden_parameter: Annotated[int, "x"] = 0) -> int:
    return hidden_parameter


@plugin.tool
def steps(ctx: Context, fail: bool = False) -> str:
    ctx.progress(0, total=2, message="Starting")
    ctx.log("Half way", "warning")
    ctx.progress(1)
    if fail:
        raise Failure("It broke.")
    return "done"


@plugin.tool
def wait(name: str, ctx: Context) -> str:
    """Runs until the file NAME.go exists, and records a cancellation."""
    (ctx.root / f"{name}.started").touch()
    ctx.progress(1)
    while not (ctx.root / f"{name}.go").exists():
        if ctx.cancelled:
            (ctx.root / f"{name}.cancelled").touch()
            break
        time.sleep(0.005)
    return name


@plugin.tool
async def meet(n: int, crowd: int) -> int:
    """Returns only once `crowd` calls are in flight together."""
    arrived.append(asyncio.get_running_loop().create_future())
    if len(arrived) == crowd:
        for one in arrived:
            one.set_result(None)
    await arrived[-1]
    return n


@plugin.tool
def record(n: int, ctx: Context) -> int:
    with (ctx.root / "ran").open("a") as file:
        file.write(f"{n}\n")
    return n


@plugin.tool
def children() -> list[int]:
    # Not by multiprocessing, where one thread's `start` may reap the child that another is waiting for.
    forked = os.fork()
    if forked == 0:
        os._exit(0)
    _, status = os.waitpid(forked, 0)
    plain = subprocess.run(["true"])
    with_python_before_exec = subprocess.run(["true"], preexec_fn=os.getpid)
    return [status, plain.returncode, with_python_before_exec.returncode]


@plugin.tool(name="oddName")
def odd() -> str:
    return "odd"


@plugin.tool
def grow() -> None:
    @plugin.tool
    def grown(word: str) -> str:
        return word * 2


@plugin.tool
def shrink() -> None:
    plugin.remove("tool", "grown")


@plugin.resource("demo://note/{name}", mime_type="text/markdown")
def note(name: str) -> str:
    return f"# {name}"


@plugin.tool(read_only=True)
def squares(count: int) -> Iterator[int]:
    return (number * number for number in range(count))
