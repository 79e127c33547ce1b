"""A plugin that acts as its caller."""

import logging
from collections.abc import Iterator
from typing import Annotated

from pydantic import SecretStr

from manydoor import Context, Credential, Failure, Plugin

Key = Annotated[SecretStr, Credential("X-Tracker-Key")]

plugin = Plugin("tracker")


def backwards(key: SecretStr | None) -> str:
    """The redactor does not know this spelling, so a test can see what arrived."""
    return key.get_secret_value()[::-1] if key else "nothing"


@plugin.tool(read_only=True)
def issues(key: Key, bearer: Annotated[SecretStr | None, Credential("Authorization")]) -> list[str]:
    return [backwards(key), backwards(bearer), key.get_secret_value()]


@plugin.tool(read_only=True)
def login(bearer: Annotated[SecretStr, Credential("Authorization")]) -> str:
    return backwards(bearer)


@plugin.tool(read_only=True)
async def other(key: Annotated[SecretStr, Credential("X-Other-Key")]) -> None: ...


@plugin.tool
def spill(way: str, key: Key, ctx: Context) -> None:
    text = f"spilt {key.get_secret_value()}"
    print(text)
    logging.getLogger("tracker").warning(text)
    ctx.log(text, "warning")
    ctx.progress(1, 2, text)
    raise Failure(text) if way == "failure" else ValueError(text)


@plugin.tool(read_only=True)
def follow(key: Key) -> Iterator[str]:
    yield backwards(key)
    yield key.get_secret_value()


@plugin.tool(task=True, tags=["bulk"])
def export(ctx: Context, key: Key | None = None) -> list[object]:
    ctx.log(f"exporting with {key and key.get_secret_value()}")
    return [
        backwards(key),
        key and key.get_secret_value(),
        ctx.caller.scopes,
        ctx.caller.claims.get("groups"),
    ]


@plugin.tool(read_only=True)
def me(ctx: Context) -> list[object]:
    return [ctx.caller.name, ctx.caller.scopes, ctx.caller.claims.get("groups")]


@plugin.resource("tracker://issue/{id}")
def issue(id: int, key: Key) -> str:
    return backwards(key)


@plugin.prompt
def triage(key: Key) -> str:
    return backwards(key)


class Login(str):
    pass


@plugin.state(per_call=True)
def open_login(key: Key) -> Iterator[Login]:
    yield Login(backwards(key))


@plugin.tool(read_only=True)
def visit(login: Login, times: int = 1) -> str:
    return login * times
