"""Protobuf names and numbers for Python names.

A number or a method's name depends on nothing but the thing that it stands for, never on its neighbours.
So replicas agree, edits move nothing, and a removed field is not mistaken for one that was added later.
"""

import hashlib
import keyword
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from manydoor import Failure

PACKAGE = "manydoor.tools"

LOWEST_NUMBER = 20_000  # Protobuf keeps 19,000 to 19,999 for itself.
_HIGHEST_NUMBER = 2**29 - 1
# A tool's name that can be read back from its method's: lower-case words, joined by single _ or -.
_REVERSIBLE = re.compile(r"[a-z][a-z0-9]*(_[a-z0-9]+|-[a-z][a-z0-9]*)*")
# A character that no identifier may hold, or the start of a label that is empty or begins with a digit.
_NEEDS_UNDERSCORE = re.compile(r"[^A-Za-z0-9_]|^(?=[0-9]|$)")
_RESERVED_IN_ENUMS = ("Enum", "UNSPECIFIED", "option", "reserved")


def number_of(name: str, kind: str) -> int:
    """A valid field number, which is a hash of `name` and `kind`."""
    digest = hashlib.sha256(f"{kind} {name}".encode()).digest()
    return LOWEST_NUMBER + int.from_bytes(digest[:8]) % (_HIGHEST_NUMBER - LOWEST_NUMBER + 1)


def numbers_of(kinds: Mapping[str, str]) -> dict[str, int]:
    """Number the fields of a message or the values of an enum, given the kind of each name.

    Raises:
        Failure: Two get the same number. To renumber either would move one that clients already hold.
    """
    owners: dict[int, str] = {}
    for name, kind in kinds.items():
        owner = owners.setdefault(number_of(name, kind), name)
        if owner != name:
            raise Failure(f"{owner!r} and {name!r} get the same number, so rename the newer.")
    return {name: number for number, name in owners.items()}


def package_of(plugin: str) -> str:
    """`my-shop` is `manydoor.tools.my_shop`."""
    return f"{PACKAGE}.{plugin.replace('-', '_')}"


def plugin_of(last_part: str) -> str:
    """The plugin of a package, given its last part. `_linux` is how an export spells `linux`."""
    return last_part.removeprefix("_").replace("_", "-")


def method_of(tool: str) -> str:
    """`shop_find_all` is `FindAll`, `shop_top_10` is `Top_10`, and `shop_find-all` is `Find_All`.

    A name that could not be read back from that spelling gets `__` and a hash added.
    """
    name = tool.partition("_")[2]
    if not _REVERSIBLE.fullmatch(name):
        return hashed_method_of(tool)
    underscored = "_" + name.replace("-", "__")
    method = re.sub(r"_([a-z])", lambda found: found[1].upper(), underscored)
    return f"{method}_" if keyword.iskeyword(method) else method


def hashed_method_of(tool: str) -> str:
    """A name by which any tool can be called. An export uses it where `method_of` would not compile."""
    name = tool.partition("_")[2]
    return f"{pascal(name)}__{number_of(name, 'tool'):x}"


def is_hashed(method: str) -> bool:
    """Whether a method's name ends in a hash, so that `tool_of` cannot reverse it."""
    return "__" in method


def tool_of(plugin: str, method: str) -> str:
    """The reverse of `method_of`, for a method that is not hashed."""
    name = re.sub(r"[A-Z]", lambda found: f"_{found[0].lower()}", method.removesuffix("_"))
    return f"{plugin}_{name.removeprefix('_').replace('__', '-')}"


def pascal(name: str) -> str:
    """`order_id` is `OrderId`. What would not start with a letter gets an `X` in front."""
    joined = "".join(word[0].upper() + word[1:] for word in re.findall(r"[A-Za-z0-9]+", name))
    return joined if joined[:1].isalpha() else f"X{joined}"


def field_names(labels: Sequence[str], numbers: Sequence[int], taken: Iterable[str]) -> list[str]:
    """An identifier for each field of a message, which `protoc` tells from the others and from `taken`."""

    def json_name(name: str) -> str:
        return re.sub(r"_+(.?)", lambda found: found[1].upper(), name)

    return _distinct(labels, numbers, taken, json_name)


def value_names(labels: Sequence[str], numbers: Sequence[int]) -> list[str]:
    """An identifier for each value of an enum, which `protoc` tells from the others."""

    def folded(name: str) -> str:
        return name.replace("_", "").lower().removeprefix("enum")

    return _distinct(labels, numbers, _RESERVED_IN_ENUMS, folded)


def _distinct(
    labels: Sequence[str], numbers: Sequence[int], taken: Iterable[str], compared_as: Callable[[str], str]
) -> list[str]:
    """Spell labels as identifiers. Those that `protoc` takes for one another all get their number added."""
    names = [_NEEDS_UNDERSCORE.sub("_", label) for label in labels]
    uses = Counter(compared_as(name) for name in (*names, *taken))
    return [
        name if uses[compared_as(name)] == 1 else f"{name}_{number}"
        for name, number in zip(names, numbers, strict=True)
    ]
