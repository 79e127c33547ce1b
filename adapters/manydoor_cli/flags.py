"""Turns `--flag VALUE` words into arguments. Values stay text: the core converts them by declared type."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from manydoor import Failure
from manydoor.schemas import Schema, alternatives

Path = tuple[str, ...]
"""The name of a parameter, and then of each field within it: `--filter.status` is ("filter", "status")."""
Content = Literal["base64", "base64url", "text", "other"]
"""What a parameter, or each item of it, is written in."""

FILE_MARK = "@"
"""After a flag's name, it says that the value is in a file."""

_CONTENTS: dict[str, Content] = {"base64": "base64", "byte": "base64", "base64url": "base64url"}


class Flag(NamedTuple):
    """A flag that a tool or prompt offers."""

    name: str
    """As it is typed, such as `--dry-run`."""
    schema: Schema
    required: bool


class Parameter(NamedTuple):
    """What a flag on the command line names."""

    path: Path
    declared: bool
    """Whether the schema has a place for it. If not, the core refuses it, with a suggestion."""
    types: frozenset[str]
    """The JSON types that its schema names."""
    content: Content
    is_named: bool
    """Whether the schema has its name, as it has not the keys of a dict."""


class Given(NamedTuple):
    """One flag on the command line, with its value."""

    parameter: Parameter
    value: str | bool
    file: Literal["by flag", "by value"] | None = None
    """How `value` was marked as the name of a file: `--text@ FILE`, or for bytes `--data @FILE`."""


def flags_of(schema: Schema, path: Path = ()) -> Iterator[Flag]:
    """Yield the flag of each parameter, followed by those of its fields."""
    for name, member in schema.get("properties", {}).items():
        member_schema = member if isinstance(member, dict) else {}
        member_path = (*path, name)
        required = not path and name in schema.get("required", ())
        yield Flag("--" + ".".join(member_path).replace("_", "-"), member_schema, required)
        yield from flags_of(member_schema, member_path)


def split_flags(
    words: Sequence[str], schema: Schema, own: Mapping[str, bool]
) -> tuple[list[Given], list[str]]:
    """Separate the tool's flags from the words of the command's own options.

    `own` tells of each of those options whether it takes a value. A parameter of the same name wins.

    Raises:
        Failure: A flag has no value, or a value has no flag.
    """
    return _Splitter(words, schema, own).split()


def merge_flags(given: Sequence[Given], arguments: dict[str, Any]) -> dict[str, Any]:
    """Lay the flags over `arguments`, which came from --json, and return those.

    Raises:
        Failure: A flag that takes one value is repeated, or an object is given both whole and by field.
    """
    uses_of: dict[Parameter, list[Given]] = {}
    for flag in given:
        uses_of.setdefault(flag.parameter, []).append(flag)
    given_by_field = {
        parameter.path[:length] for parameter in uses_of for length in range(1, len(parameter.path))
    }
    for parameter, uses in uses_of.items():
        argument = _argument(parameter, uses)
        *outer_keys, key = parameter.path
        holder = arguments
        for outer_key in outer_keys:
            holder = holder.setdefault(outer_key, {})
            if not isinstance(holder, dict):
                message = f"Give {outer_key} either whole or by field, as {spelled(parameter)} does."
                raise Failure(message, "invalid_argument")
        if key in holder and parameter.path in given_by_field:
            raise Failure(f"Give {spelled(parameter)} either whole or by field.", "invalid_argument")
        holder[key] = argument
    return arguments


def _argument(parameter: Parameter, uses: list[Given]) -> Any:
    """What the values of one flag stand for: a list if it takes one, or else the only value.

    Raises:
        Failure: It has several values, and takes no list.
    """
    values = [use.value for use in uses]
    takes_list = "array" in parameter.types
    if len(values) > 1:
        if not takes_list:
            message = f"{spelled(parameter)} takes one value, and was given {len(values)}."
            raise Failure(message, "invalid_argument")
        return values
    [value] = values
    if not takes_list or "string" in parameter.types:
        return value
    is_one_text = uses[0].file and parameter.content != "other"  # Even if the file happens to hold JSON.
    return [value] if is_one_text or not _is_json_list(value) else value


def spelled(parameter: Parameter) -> str:
    """The parameter's flag, for a message."""
    return "--" + ".".join(parameter.path)


def content_of(schema: Any, root: Schema) -> Content:
    """What a parameter is written in. One that takes both bytes and text counts as text."""
    shapes = list(alternatives(schema, root))
    lists = [shape for shape in shapes if "array" in _types_of(shape)]
    shapes += [item for shape in lists for item in alternatives(shape.get("items"), root)]
    texts = [shape for shape in shapes if "string" in _types_of(shape)]
    found = {
        _CONTENTS.get(str(shape.get("contentEncoding") or shape.get("format")), "text") for shape in texts
    }
    if not found:
        return "other"
    takes_anything = not all(map(_types_of, shapes))
    return "text" if len(found) > 1 or takes_anything else found.pop()


def _types_of(shape: Schema) -> list[str]:
    named = shape.get("type", [])
    return [named] if isinstance(named, str) else named


def _is_json_list(value: str | bool) -> bool:
    from pydantic_core import from_json

    try:
        return isinstance(value, str) and isinstance(from_json(value), list)
    except ValueError:
        return False


class _Splitter:
    def __init__(self, words: Sequence[str], schema: Schema, own: Mapping[str, bool]) -> None:
        self._pending = deque(words)
        self._schema = schema
        self._own = own

    def split(self) -> tuple[list[Given], list[str]]:
        """Read all the words. Fails as `split_flags` does."""
        given: list[Given] = []
        own_words: list[str] = []
        while self._pending:
            word = self._pending.popleft()
            if word.partition("=")[0] in self._own and not self._names_a_parameter(word):
                own_words.append(word)
                takes_next_word = self._own.get(word)  # Not so for `--format=json`.
                if takes_next_word and self._pending:
                    own_words.append(self._pending.popleft())
            else:
                given.append(self._read_flag(word))
        return given, own_words

    def _read_flag(self, word: str) -> Given:
        flag, equals, value = word.partition("=")
        if not flag.startswith("--") or flag == "--":
            example = next((flag.name for flag in flags_of(self._schema)), "--name")
            raise Failure(f"Give each value after its flag, as in `{example} VALUE`.", "invalid_argument")
        if parameter := self._marked_for_file(flag):
            return Given(parameter, value if equals else self._take_value(flag), "by flag")
        parameter = self._locate(flag.removeprefix("--"))
        if equals:
            return Given(parameter, value)
        if not parameter.declared and (negated := self._negated(flag)):
            return Given(negated, False)
        may_be_a_switch = not parameter.declared or "boolean" in parameter.types
        if may_be_a_switch and not self._value_follows():
            return Given(parameter, True)
        value = self._take_value(flag)
        # Base64 has no such character. Text may well start with one, so there it means nothing.
        if value.startswith(FILE_MARK) and parameter.content in ("base64", "base64url"):
            return Given(parameter, value.removeprefix(FILE_MARK), "by value")
        return Given(parameter, value)

    def _marked_for_file(self, flag: str) -> Parameter | None:
        """The parameter of `--NAME@`. The mark may also end a parameter's own name, or a dict's key."""
        if not flag.endswith(FILE_MARK) or self._locate(flag.removeprefix("--")).is_named:
            return None
        parameter = self._locate(flag.removeprefix("--").removesuffix(FILE_MARK))
        return parameter if parameter.is_named else None

    def _value_follows(self) -> bool:
        if not self._pending:
            return False
        following = self._pending[0]
        return not following.startswith("--") and following not in self._own

    def _take_value(self, flag: str) -> str:
        if not self._pending:
            raise Failure(f"{flag} needs a value.", "invalid_argument")
        value = self._pending.popleft()
        # An empty $NAME must not swallow the --dry-run after it.
        if self._names_a_parameter(value) or self._negated(value.partition("=")[0]):
            raise Failure(f"{flag} needs a value. If that is it, write {flag}={value}.", "invalid_argument")
        return value

    def _names_a_parameter(self, word: str) -> bool:
        if not word.startswith("--"):
            return False
        flag = word.partition("=")[0]
        name, *_ = (self._marked_for_file(flag) or self._locate(flag.removeprefix("--"))).path
        return name in self._schema.get("properties", ())

    def _negated(self, flag: str) -> Parameter | None:
        """The switch that `--no-NAME` turns off, if `flag` is such a flag."""
        if not flag.startswith(("--no-", "--no_")):
            return None
        parameter = self._locate(flag[len("--no-") :])
        return parameter if "boolean" in parameter.types else None

    def _locate(self, dotted: str) -> Parameter:
        """Follow a flag's name, such as `filter.status`, through the schema."""
        path = []
        schema: Any = self._schema
        is_last = False
        while not is_last:
            members, others = self._members(schema)
            if dotted in members:  # A name may itself hold a dot.
                step, is_last = dotted, True
            else:
                step, dot, dotted = dotted.partition(".")
                is_last = not dot
            name = _member_called(step, members)
            path.append(name)
            schema = members.get(name, others)
        return Parameter(
            tuple(path),
            declared=schema is not None,
            types=frozenset(
                kind for shape in alternatives(schema, self._schema) for kind in _types_of(shape)
            ),
            content=content_of(schema, self._schema),
            is_named=name in members,
        )

    def _members(self, schema: Any) -> tuple[dict[str, Any], Any]:
        """The schema of each declared member of an object, and that of any other, or None."""
        members: dict[str, Any] = {}
        others = None
        for shape in alternatives(schema, self._schema):
            members |= shape.get("properties", {})
            others = shape.get("additionalProperties") or others
        return members, others


def _member_called(step: str, members: Mapping[str, Any]) -> str:
    """The member that a step of a flag means, where `-` and `_` are alike. An unknown step stays as it is."""
    if step in members:
        return step
    by_flag = {name.replace("_", "-"): name for name in members}
    return by_flag.get(step.replace("_", "-"), step)
