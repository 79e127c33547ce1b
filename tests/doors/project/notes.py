"""A plugin that reads and writes files with secrets in them, and hands out handles."""

import uuid
from typing import Any

from pydantic import BaseModel, SecretStr

from manydoor import Context, Image, Plugin, Spec, Text, WithContent

plugin = Plugin("notes")
CURSOR = "b2Zmc2V0OjQwMDtzb3J0Om5hbWU7djI7OGYz"


@plugin.tool(read_only=True)
def read(name: str, ctx: Context) -> str:
    return (ctx.root / name).read_text()


@plugin.tool
def write(name: str, text: str, ctx: Context) -> int:
    return (ctx.root / name).write_text(text)


@plugin.tool
def upload(name: str, data: bytes, ctx: Context) -> int:
    return (ctx.root / name).write_bytes(data)


@plugin.tool
def store(document: dict[str, Any]) -> bool:
    return True


@plugin.tool(read_only=True)
def count(text: str) -> int:
    return len(text)


for name in ("known", "revealed"):
    plugin.tool(name=name, read_only=True)(read)
plugin.tool(name="comment")(write)


class Step(BaseModel):
    session_id: str


@plugin.tool
def start() -> dict[str, str]:
    return {"session_id": str(uuid.UUID(int=7**45)), "token": CURSOR, "signature": CURSOR, "password": CURSOR}


@plugin.tool
def step(request: Step, token: str, signature: SecretStr, password: str) -> bool:
    return True


@plugin.tool
def say(text: str) -> str:
    return text


@plugin.tool
def relay(value: dict[str, Any]) -> dict[str, Any]:
    return value


@plugin.tool(read_only=True, untrusted=True)
def outside(value: dict[str, Any]) -> dict[str, Any]:
    return value


async def shot(arguments, context):
    return WithContent({"width": 6}, [Image(b"\x89PNG"), Text("password=Vb7qLm29xs")])


SIZE = {"type": "object", "properties": {"width": {"type": "integer"}}}
plugin.add(Spec("tool", "shot", output_schema=SIZE, read_only=True), shot)
