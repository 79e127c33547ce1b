"""`[[access.rules]]`: what a caller's scopes and claims let it use."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from manydoor._model.channel import Caller
from manydoor._model.config import Access, Rule
from manydoor._model.credentials import fault_in_header

# The characters of RFC 6749, section 3.3. They are safe between the quotes of a challenge.
_SCOPE = re.compile(r"[!#-\[\]-~]+")


def scopes_of(rule: Rule) -> list[str]:
    """The scopes that a rule asks for."""
    return (rule.scope or "").split()


def granted_patterns(rules: Sequence[Rule], caller: Caller) -> tuple[str, ...]:
    """The patterns of every rule whose conditions the caller meets."""
    return tuple(pattern for rule in rules if _is_met(rule, caller) for pattern in rule.allow)


def supported_scopes(access: Access) -> list[str]:
    """What a client is told to ask for as it signs in."""
    if access.jwt and access.jwt.scopes_supported is not None:
        return as_requested(access, access.jwt.scopes_supported)
    return as_requested(access, [scope for rule in access.rules for scope in scopes_of(rule)])


def as_requested(access: Access, scopes: Sequence[str]) -> list[str]:
    """Scopes as a client must spell them to the identity provider, each once."""
    prefix = access.jwt.scope_prefix if access.jwt else ""
    return [prefix + scope for scope in dict.fromkeys(scopes)]


def key_headers(access: Access) -> tuple[str, ...]:
    """The headers of `identify_by`, in lower case."""
    names = [access.identify_by] if isinstance(access.identify_by, str) else access.identify_by
    return tuple(sorted({name.lower() for name in names}))


def faults_in(access: Access) -> Iterator[str]:
    """Yield what the types of `[access]` cannot rule out. Each sentence starts with its key."""
    scopes = {f"tokens.{name}.scopes": token.scopes for name, token in access.tokens.items()}
    for index, rule in enumerate(access.rules):
        scopes[f"rules[{index}].scope"] = None if rule.scope is None else scopes_of(rule)
        if rule.claim is not None and not _is_condition(rule.claim):
            yield f"rules[{index}].claim must give a claim a value: text, an integer, a boolean or a list."
    if access.jwt:
        scopes["jwt.scopes_supported"] = access.jwt.scopes_supported or None
        scopes["jwt.scope_prefix"] = [access.jwt.scope_prefix] if access.jwt.scope_prefix else None
    for key, listed in scopes.items():
        if listed is not None and not (listed and all(map(_SCOPE.fullmatch, listed))):
            yield f"{key} must name a scope, in ASCII with no space, quote or backslash."
    for header in key_headers(access):
        if fault := fault_in_header(header):
            yield f"identify_by is wrong: {fault}."
    if access.allow_without_token and not access.identify_by:
        yield "allow_without_token would apply to no caller. Name their keys' headers in `identify_by`."
    if access.rules and not (access.jwt or any(token.scopes for token in access.tokens.values())):
        yield "rules would apply to no caller. Add [access.jwt], or give a named token `scopes`."


def _is_met(rule: Rule, caller: Caller) -> bool:
    has_scopes = all(scope in caller.scopes for scope in scopes_of(rule))
    return has_scopes and (rule.claim is None or _holds(caller.claims, rule.claim))


def _holds(held: Any, wanted: Any) -> bool:
    """Whether a claim has what a rule wants: all the keys of a table, or any value of a list."""
    if isinstance(held, list | tuple):
        return any(_holds(member, wanted) for member in held)
    if isinstance(wanted, Mapping):
        return isinstance(held, Mapping) and all(_holds(held.get(key), wanted[key]) for key in wanted)
    if isinstance(wanted, list):
        return any(_holds(held, option) for option in wanted)
    return type(held) is type(wanted) and held == wanted  # `True == 1`.


def _is_condition(wanted: Any) -> bool:
    """An empty table would hold for everybody, and an empty list for nobody."""
    if isinstance(wanted, Mapping):
        wanted = list(wanted.values())
    if isinstance(wanted, list):
        return bool(wanted) and all(map(_is_condition, wanted))
    return isinstance(wanted, str | int)
