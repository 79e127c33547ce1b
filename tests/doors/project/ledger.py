"""A plugin whose calls the audit log and approvals must report truthfully."""

import os
from typing import Annotated

from pydantic import AliasChoices, BaseModel, Field, Secret, SecretStr

from manydoor import Context, Plugin

plugin = Plugin("ledger", skills="ledger_skills")


class Node(BaseModel):
    label: str
    pin: SecretStr | None = None
    children: list["Node"] = []


class Reach(BaseModel):
    depth: int = Field(3, exclude=True)
    word: Annotated[SecretStr | None, Field(validation_alias=AliasChoices("word", "phrase"))] = None


@plugin.tool(read_only=True)
def unlock(tree: Node, digits: Secret[int] | None = None) -> bool:
    return True


plugin.tool(name="denied")(unlock)


@plugin.resource("ledger://safe/{pin}")
def safe(pin: SecretStr) -> bool:
    return True


plugin.resource("ledger://vault/{pin}", name="denied")(safe)


@plugin.tool(destructive=True)
def wipe(ctx: Context, note: str = "", dry_run: bool = False, reach: Reach = Reach()) -> bool:  # noqa: B008
    with (ctx.root / "wiped").open("a") as file:
        file.write("ran\n")
    return dry_run


@plugin.tool
def die() -> None:
    os._exit(1)
