"""The pluggy hooks. Implement them in a module named by a `manydoor.hooks` entry point."""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple

import pluggy

from manydoor._model.config import Config
from manydoor._model.context import Context
from manydoor._model.host import Host
from manydoor._model.plugin import Plugin
from manydoor._model.spec import Spec
from manydoor._redaction import Rules

hookimpl = pluggy.HookimplMarker("manydoor")
_hookspec = pluggy.HookspecMarker("manydoor")


class Call(NamedTuple):
    """An authorised call, as a wrapper sees it."""

    spec: Spec
    arguments: Mapping[str, Any]
    """Validated, and read-only."""
    door: str
    context: Context


class Hooks:
    @_hookspec
    async def manydoor_wrap_call(self, call: Call, proceed: Callable[[], Awaitable[Any]]) -> Any:
        """Run round every call: return `await proceed()` or another result, or raise `Failure`."""

    @_hookspec
    def manydoor_redaction_rules(self, config: Config) -> Rules | None:
        """Add to what counts as a secret."""

    @_hookspec
    def manydoor_plugins(self, app: Host) -> Mapping[str, Callable[[], Plugin]] | None:
        """Offer plugins made at run time, by name. Each is made when first needed, and never cached."""
