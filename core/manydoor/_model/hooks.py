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
"""Marks a function or method as an implementation of the hook that it is named after."""
_hookspec = pluggy.HookspecMarker("manydoor")


class Call(NamedTuple):
    """An authorised call, as a wrapper sees it."""

    spec: Spec
    """The tool, resource or prompt that is called."""
    arguments: Mapping[str, Any]
    """Its arguments, validated and read-only."""
    door: str
    """The name of the door that the call came through, such as `cli`."""
    context: Context
    """The same context that the function gets, with the caller in it."""


class Hooks:
    """The hooks that a package can implement. An implementation may leave out parameters it does not use."""

    @_hookspec
    async def manydoor_wrap_call(
        self, call: Call, proceed: Callable[[], Awaitable[Any]], streaming: bool
    ) -> Any:
        """Run round every call that has been authorised, validated and approved.

            @hookimpl
            async def manydoor_wrap_call(call, proceed):
                if call.spec.destructive:
                    raise Failure("Changes are frozen.")
                return await proceed()

        Return `await proceed()`, which runs the remaining wrappers and the function, or another result. What
        is returned is still checked and redacted. Raise `Failure` to refuse the call.

        A wrapper sees a generator's items as a list, so they reach the caller only at the end. One that need
        not see them says so by taking `streaming`. When that is true, the items go straight to the caller,
        and `proceed` returns an empty list.
        """

    @_hookspec
    def manydoor_redaction_rules(self, config: Config) -> Rules | None:
        """Add to what counts as a secret. It runs once, when the app is made.

            @hookimpl
            def manydoor_redaction_rules(config):
                return Rules(patterns=[r"acme_[0-9a-f]{32}"])

        If it raises, the app is not made, so nothing runs with less redaction than was meant.
        """

    @_hookspec
    def manydoor_plugins(self, app: Host) -> Mapping[str, Callable[[], Plugin]] | None:
        """Offer plugins that are made at run time: a function that makes each, by the plugin's name.

            @hookimpl
            def manydoor_plugins(app):
                return {"reports": make_reports_plugin}

        Each function is called when its plugin is first needed, and its lists are never cached. If it raises,
        only that plugin is `unavailable`, and it is tried again next time. If it has a method `recall`, a
        list first tries that, which returns a plugin that is only described, or else None.
        """
