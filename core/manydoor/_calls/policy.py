"""What one door, and one caller of it, may use."""

from typing import Literal

from manydoor._model.channel import Caller
from manydoor._model.config import DoorConfig
from manydoor._model.patterns import could_match, matches
from manydoor._model.spec import READ_REPLY, Spec

Exposure = Literal["process", "loopback", "public"]
"""Who can reach a door: the program that started it, this machine, or anyone."""


class Policy:
    """The rules of `[doors.DOOR]`. Its methods say why something is refused, and never raise."""

    def __init__(self, door: str, config: DoorConfig) -> None:
        self.config = config
        self.exposure: Exposure = "process"
        """A network door's endpoint sets this before the door opens."""
        self._table = f"[doors.{door}]"
        self._denies_some = bool(config.deny)
        self._allows_all = "*" in config.allow

    def refusal(self, name: str, caller: Caller, writes: bool = False) -> str | None:
        """Say why `name` is out of reach, or return None. A denial beats any allowance."""
        if self._denies_some and matches(name, self.config.deny):
            return f"{name} is denied on this door by `deny` in {self._table}."
        if self.config.reply_bytes and name == READ_REPLY:
            return None  # It applies these rules to the capability whose reply it reads.
        if not (self._allows_all or matches(name, self.config.allow)):
            return f"{name} is not in `allow` of {self._table}."
        if writes and self.config.read_only:
            return f"{name} is not read-only, and {self._table} sets `read_only`."
        if caller.allow is not None and not matches(name, caller.allow):
            return f"{name} is not in the `allow` list of the caller {caller.name}."
        return None

    def refusal_of(self, spec: Spec, caller: Caller) -> str | None:
        """Like `refusal`, with the rules that depend on what the capability does."""
        if refusal := self.refusal(spec.name, caller, spec.writes):
            return refusal
        if spec.privileged and self.exposure != "process":
            reason = "reaches into the machine, and this door is on a network"
        elif spec.development and self.exposure == "public":
            reason = "is meant for a developer's machine, and this door is public"
        else:
            return None
        if matches(spec.name, self._patterns_naming(spec.plugin)):
            return None
        return f'{spec.name} {reason}. To serve it, add "{spec.name}" to `allow` in {self._table}.'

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
        return could_match(prefix, self.config.allow)

    def is_approved(self, spec: Spec) -> bool:
        """Whether a destructive tool runs on this door without asking."""
        return matches(spec.name, self.config.approve)

    def how_to_approve(self, spec: Spec) -> str:
        """The refusal of a destructive tool where nobody can be asked."""
        return (
            f"{spec.name} is destructive and needs approval. Confirm when asked (on a terminal, in an MCP "
            "client with elicitation, or over REST with the header `Manydoor-Ask: true`), pass --yes on the "
            f'command line, or add "{spec.name}" to `approve` in {self._table}.'
        )

    def _patterns_naming(self, plugin: str) -> list[str]:
        """The patterns of `allow` that spell out the plugin's name, as `logs_*` does and `*` does not."""
        spelt_out = [pattern for pattern in self.config.allow if pattern.startswith(plugin)]
        return [pattern for pattern in spelt_out if could_match(f"{plugin}_", [pattern])]
