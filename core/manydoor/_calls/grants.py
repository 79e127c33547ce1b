"""Applies `[[access.rules]]` to each caller, and finds the scopes that a refused one lacks."""

from collections.abc import Callable, Iterable

from manydoor._model.access_rules import as_requested, granted_patterns, scopes_of
from manydoor._model.channel import LOCAL, Caller
from manydoor._model.config import Access
from manydoor._model.errors import Failure, InsufficientScope
from manydoor._model.patterns import has_tag_pattern


class Grants:
    """Any thread may use it."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._scopes = [scope for rule in access.rules for scope in scopes_of(rule)]
        self.uses_tags = any(has_tag_pattern(rule.allow) for rule in access.rules if rule.scope)
        """Whether a scope grants anything by its tags."""
        self._latest: tuple[Caller, tuple[str, ...]] = LOCAL, ()

    def patterns(self, caller: Caller) -> tuple[str, ...] | None:
        """What the rules grant a caller, or None if they do not apply to it."""
        if not _is_subject(caller):
            return None
        latest_caller, patterns = self._latest  # A list asks once for each of its entries.
        if latest_caller is not caller:
            patterns = granted_patterns(self._access.rules, caller)
            self._latest = caller, patterns
        return patterns

    def with_every_scope(self, caller: Caller) -> Caller:
        """The caller as it would be after every step up that the rules know of."""
        return _with_scopes(caller, self._scopes) if _is_subject(caller) else caller

    def step_up(
        self, name: str, caller: Caller, refusal_for: Callable[[Caller], str | None]
    ) -> Failure | None:
        """A failure that names the scopes of the first rule that would lift a refusal, if one would."""
        if not _is_subject(caller):
            return None
        for scopes in map(scopes_of, self._access.rules):
            if not scopes or refusal_for(_with_scopes(caller, scopes)):
                continue
            noun = "scope" if len(scopes) == 1 else "scopes"
            message = f"{refusal_for(caller)} It needs a token with the {noun} {' '.join(scopes)}."
            if not caller.claims:  # No identity provider issues a named token.
                return Failure(message, "permission_denied")
            held = [scope for scope in caller.scopes if scope in self._scopes and scope not in scopes]
            return InsufficientScope(
                message, name, as_requested(self._access, scopes), as_requested(self._access, held)
            )
        return None


def _is_subject(caller: Caller) -> bool:
    return bool(caller.claims or caller.scopes)


def _with_scopes(caller: Caller, scopes: Iterable[str]) -> Caller:
    return caller._replace(scopes=(*caller.scopes, *scopes))
