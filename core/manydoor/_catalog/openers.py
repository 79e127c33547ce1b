"""What a `@plugin.state` function takes, and which of them run for each call."""

import inspect
from collections.abc import Iterator
from typing import Any, NamedTuple

from manydoor._catalog.credential_parameters import CredentialParameter, credential_parameter
from manydoor._catalog.needs import Needs, Opener, provided_by, unwrap
from manydoor._model.context import Context
from manydoor._model.plugin import DefinitionError, Plugin
from manydoor._schema.hints import hints_of


class CallState(NamedTuple):
    """The need for state that is opened for each call."""

    opener: Opener
    needs: Needs


def need_for(plugin: Plugin, kind: Any) -> Any:
    """The need of a parameter that is given `kind`: a `CallState`, or else that type itself."""
    opener = provided_by(plugin)[kind] if plugin.per_call_openers else None
    if opener is None or opener not in plugin.per_call_openers:
        return kind
    return CallState(opener, needs_of_opener(plugin, kind))


def needs_of_opener(plugin: Plugin, kind: type) -> Needs:
    """What the function that opens a piece of state takes.

    Raises:
        DefinitionError: It takes something that is not declared before it, a rule that prevents cycles.
            Or it is shared, and takes something that belongs to one call.
    """
    provided = provided_by(plugin)
    opener: Any = provided[kind]
    hints = hints_of(opener)
    declared = list(provided)
    earlier = declared[: declared.index(kind)]
    where = f"Plugin {plugin.name!r}, {opener.__name__}"
    needs: Needs = {}
    for name, parameter in inspect.signature(opener).parameters.items():
        hint = hints.get(name)
        if credential := credential_parameter(name, hint, parameter.default):
            needs[name] = credential
        elif unwrap(hint) in earlier:
            needs[name] = need_for(plugin, unwrap(hint))
        else:
            raise DefinitionError(
                f"{where}: type {name} as Context, the settings, or state that is declared above it."
            )
        if isinstance(needs[name], CredentialParameter | CallState) and opener not in plugin.per_call_openers:
            raise DefinitionError(
                f"{where}: all callers would share one caller's {name}. Use @plugin.state(per_call=True)."
            )
    return needs


def credentials_in(needs: Needs) -> Iterator[CredentialParameter]:
    """The `Credential` parameters of a function, and of the state that is opened for its call."""
    for need in needs.values():
        if isinstance(need, CredentialParameter):
            yield need
        elif isinstance(need, CallState):
            yield from credentials_in(need.needs)


def takes_context(needs: Needs) -> bool:
    """Whether a function is given the context, or the state that is opened for its call is."""
    return any(
        takes_context(need.needs) if isinstance(need, CallState) else need is Context
        for need in needs.values()
    )
