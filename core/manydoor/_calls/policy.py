"""What one door, and one caller of it, may use."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal

from manydoor._model.channel import Caller
from manydoor._model.config import Access, DoorConfig
from manydoor._model.errors import Failure
from manydoor._model.patterns import TAG, could_match, has_tag_pattern, matches
from manydoor._model.spec import READ_REPLY, Spec

if TYPE_CHECKING:
    from manydoor._calls.grants import Grants

Exposure = Literal["process", "loopback", "public"]
"""Who can reach a door: the program that started it, this machine, or anyone."""


class Policy:
    """The rules of `[doors.DOOR]` and `[[access.rules]]`. Its methods give reasons, and never raise."""

    def __init__(self, door: str, config: DoorConfig, access: Access) -> None:
        self.config = config
        self.exposure: Exposure = "process"
        """A network door's endpoint sets this before the door opens."""
        self._table = f"[doors.{door}]"
        self._denies_some = bool(config.deny)
        self._allows_all = "*" in config.allow
        self._grants: Grants | None = None
        if access.rules:
            from manydoor._calls import grants  # Most projects have no such rules.

            self._grants = grants.Grants(access)

    def refusal(
        self, name: str, caller: Caller, writes: bool = False, tags: Sequence[str] | None = ()
    ) -> str | None:
        """Say why `name` is out of reach, or return None. A denial beats any allowance.

        With `tags=None` they are not known yet, and only what no tag could change is refused.
        """
        if self._denies_some and matches(name, self.config.deny, tags or ()):
            return f"{name} is denied on this door by `deny` in {self._table}."
        if self.config.reply_bytes and name == READ_REPLY:
            return None  # It applies these rules to the capability whose reply it reads.
        if not (self._allows_all or _may_match(name, self.config.allow, tags)):
            return f"{name} is not in `allow` of {self._table}."
        if writes and self.config.read_only:
            return f"{name} is not read-only, and {self._table} sets `read_only`."
        if caller.allow is not None and not _may_match(name, caller.allow, tags):
            return f"{name} is not in the `allow` list of the caller {caller.name}."
        granted = self._grants.patterns(caller) if self._grants else None
        if granted is not None and not _may_match(name, granted, tags):
            return f"No rule of [[access.rules]] grants {name} to the caller {caller.name}."
        return None

    def refusal_of(self, spec: Spec, caller: Caller) -> str | None:
        """Like `refusal`, with the rules that depend on what the capability does."""
        if refusal := self.refusal(spec.name, caller, spec.writes, spec.tags):
            return refusal
        if caller.unchecked_keys and not _is_open_to_key_holder(spec, caller):
            return f"{spec.name} does not take your key, so it needs this server's own token."
        if spec.privileged and self.exposure != "process":
            reason = "reaches into the machine, and this door is on a network"
        elif spec.development and self.exposure == "public":
            reason = "is meant for a developer's machine, and this door is public"
        else:
            return None
        if matches(spec.name, self._patterns_naming(spec.plugin)):
            return None
        return f'{spec.name} {reason}. To serve it, add "{spec.name}" to `allow` in {self._table}.'

    def denial(self, name: str, caller: Caller, refusal_for: Callable[[Caller], str | None]) -> Failure:
        """The failure for a caller whom `refusal_for` refuses. It names any scopes that would change that."""
        step_up = self._grants.step_up(name, caller, refusal_for) if self._grants else None
        return step_up or Failure(refusal_for(caller) or "", "permission_denied")

    def turns_on_tags(self, name: str, caller: Caller) -> bool:
        """Whether a name that is refused when it has no tags must be looked up, since a tag may allow it."""
        if not self.refusal(name, caller, tags=None):
            return True
        if self._grants is None:
            return False
        # A scope challenge must name the right rule, and that may turn on a tag too.
        with_every_scope = self._grants.with_every_scope(caller)
        if self.refusal(name, with_every_scope, tags=None):
            return False
        return self._grants.uses_tags or self.refusal(name, with_every_scope) is not None

    def serves_development(self, plugin: str) -> bool:
        """Whether anything of a plugin that is meant for a developer's machine may be served."""
        return self.exposure != "public" or bool(self._patterns_naming(plugin))

    def may_reach(self, caller: Caller, plugin: str) -> bool:
        """False only where the patterns alone rule out every name that `plugin` could have."""
        prefix = f"{plugin}_"
        if matches(prefix, [pattern for pattern in self.config.deny if pattern.endswith("*")]):
            return False
        if caller.allow is not None and not could_match(prefix, caller.allow):
            return False
        granted = self._grants.patterns(caller) if self._grants else None
        if granted is not None and not could_match(prefix, granted):
            return False
        return could_match(prefix, self.config.allow)

    def is_approved(self, spec: Spec) -> bool:
        """Whether a destructive tool runs on this door without asking."""
        return matches(spec.name, self.config.approve, spec.tags)

    def how_to_approve(self, spec: Spec) -> str:
        """The refusal of a destructive tool where nobody can be asked."""
        return (
            f"{spec.name} is destructive and needs approval. Confirm when asked (on a terminal, in an MCP "
            "client with elicitation, or over REST with the header `Manydoor-Ask: true`), pass --yes on the "
            f'command line, or add "{spec.name}" to `approve` in {self._table}.'
        )

    def _patterns_naming(self, plugin: str) -> list[str]:
        """The patterns of `allow` that spell out the plugin's name, as `logs_*` does and `*` does not."""
        of_names = [pattern for pattern in self.config.allow if not pattern.startswith(TAG)]
        spelt_out = [pattern for pattern in of_names if pattern.startswith(plugin)]
        return [pattern for pattern in spelt_out if could_match(f"{plugin}_", [pattern])]


def _is_open_to_key_holder(spec: Spec, caller: Caller) -> bool:
    """Anybody can make up a key, so only a function that is given it can turn such a caller away.

    Skills and views are the same for everybody, and a kept reply is judged by the tool that gave it.
    """
    takes_key = any(header.lower() in caller.unchecked_keys for header in spec.credentials)
    return takes_key or spec.is_view or spec.name == READ_REPLY or spec.plugin == "skills"


def _may_match(name: str, patterns: Sequence[str], tags: Sequence[str] | None) -> bool:
    return matches(name, patterns, tags or ()) or (tags is None and has_tag_pattern(patterns))
