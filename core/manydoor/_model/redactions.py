"""How redaction applies to each capability: the lists `known_only`, `reveal` and `accept`."""

from collections.abc import Sequence

from manydoor._model.config import Config
from manydoor._model.errors import Failure
from manydoor._model.patterns import matches
from manydoor._model.spec import Spec
from manydoor._redaction import Redactor, Rules


class Redactions:
    """The project's redactor, with the exceptions that its config and hooks make by name or tag.

    Raises:
        Failure: A rule's pattern is not a regular expression.
    """

    def __init__(self, config: Config, hook_rules: Sequence[Rules]) -> None:
        try:
            self.redactor = Redactor.for_project(config, *hook_rules)
        except ValueError as error:
            raise Failure(f"{config.file or 'A redaction hook'}: {error}", "invalid_argument") from None
        rules = [config.redaction, *hook_rules]
        self._known_only = tuple(pattern for rule in rules for pattern in rule.known_only)
        self._reveal = tuple(pattern for rule in rules for pattern in rule.reveal)
        self._accept = tuple(pattern for rule in rules for pattern in rule.accept)

    def redactor_for(self, spec: Spec) -> Redactor:
        """The redactor for what one capability returns, reports and raises."""
        return self.redactor.known_only if matches(spec.name, self._known_only, spec.tags) else self.redactor

    def reveals(self, spec: Spec) -> bool:
        """Whether its results are left as they are."""
        return spec.reveals_secrets or matches(spec.name, self._reveal, spec.tags)

    def accepts_marker(self, spec: Spec) -> bool:
        """Whether a tool that writes may be given `[redacted]`."""
        return matches(spec.name, self._accept, spec.tags)
