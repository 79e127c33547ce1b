"""Writes a value in each of OpenAPI's styles."""

from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from manydoor import Failure
from manydoor.doors import exact_json
from manydoor_mounts._openapi import media
from manydoor_mounts._openapi.model import Parameter

Pair = tuple[str, str]
Escape = Callable[[str], str]

# `allowReserved` spares the reserved characters, but never one that could end the value or change it.
_SPARED_IN_QUERY = ":/?@!$'()*,="
_SPARED_IN_COOKIE = "!#$&'()*+/:<=>?@[]^`{|}"
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}
_EXACT_WHOLES = 2**53


def as_text(value: Any) -> str:
    """A value that no style takes apart. All but a string is written as JSON."""
    if isinstance(value, float) and value.is_integer() and abs(value) < _EXACT_WHOLES:
        value = int(value)
    return value if isinstance(value, str) else exact_json(value).decode()


def in_path(parameter: Parameter, value: Any) -> str:
    """What stands for a parameter in a path, percent-encoded."""
    value = _by_media_type(parameter, value)
    if parameter.style == "matrix":
        pairs = _form_pairs(parameter, value, percent_encode)
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in pairs)
    if parameter.style == "label":
        return "." + ("." if parameter.explode else ",").join(
            _pieces(value, parameter.explode, percent_encode)
        )
    return ",".join(_pieces(value, parameter.explode, percent_encode))


def in_header(parameter: Parameter, value: Any) -> str:
    """The value of a header."""
    return ",".join(_pieces(_by_media_type(parameter, value), parameter.explode, str))


def in_query(parameter: Parameter, value: Any) -> list[Pair]:
    """The names and values for a query, a cookie or a URL-encoded form, percent-encoded."""
    spared = _SPARED_IN_QUERY if parameter.allow_reserved else ""
    if parameter.location == "cookie":
        spared = _SPARED_IN_COOKIE
    return as_pairs(parameter, value, lambda text: quote(text, spared), percent_encode)


def as_pairs(parameter: Parameter, value: Any, escape: Escape = str, escape_name: Escape = str) -> list[Pair]:
    """The names and values of a parameter or a form's field. By default nothing is escaped."""
    value = _by_media_type(parameter, value)
    if parameter.style == "deepObject":
        return [(escape_name(name), escape(text)) for name, text in _deep_pairs(parameter.name, value)]
    if not parameter.style and isinstance(value, dict):
        value = as_text(value)
    return _form_pairs(parameter, value, escape, escape_name)


def percent_encode(text: str) -> str:
    """Escape all but the characters that mean nothing anywhere in a URL."""
    return quote(text, safe="")


def _by_media_type(parameter: Parameter, value: Any) -> Any:
    if parameter.media_type and media.is_json(parameter.media_type):
        return exact_json(value).decode()
    return value


def _members(value: Any) -> list[Pair]:
    """An object's fields, or an array's items with no names. As in RFC 6570, null is no value."""
    named = value.items() if isinstance(value, dict) else [("", item) for item in value]
    return [(name, as_text(item)) for name, item in named if item is not None]


def _pieces(value: Any, explode: bool, escape: Escape) -> list[str]:
    """The texts between a style's delimiters."""
    if isinstance(value, list):
        return [escape(text) for _, text in _members(value)]
    if not isinstance(value, dict):
        return [escape(as_text(value))]
    if explode:
        return [f"{escape(name)}={escape(text)}" for name, text in _members(value)]
    return [escape(text) for pair in _members(value) for text in pair]


def _form_pairs(
    parameter: Parameter, value: Any, escape: Escape, escape_name: Escape = percent_encode
) -> list[Pair]:
    """The pairs of the styles `form`, `matrix`, `spaceDelimited` and `pipeDelimited`.

    Raises:
        Failure: An item holds the delimiter, and so would arrive as two.
    """
    own_name = escape_name(parameter.name)
    if not isinstance(value, (list, dict)):
        return [(own_name, escape(as_text(value)))]
    if parameter.explode:
        is_object = isinstance(value, dict)
        return [
            (escape_name(name) if is_object else own_name, escape(text)) for name, text in _members(value)
        ]
    delimiter = _DELIMITERS.get(parameter.style)
    if delimiter and any(delimiter in piece for piece in _pieces(value, False, str)):
        message = f"The items of {parameter.name} are joined by {delimiter!r}, so none may hold that."
        raise Failure(message, "invalid_argument")
    return [(own_name, (escape(delimiter) if delimiter else ",").join(_pieces(value, False, escape)))]


def _deep_pairs(name: str, value: Any) -> Iterator[Pair]:
    """OpenAPI defines one level of `deepObject`. Deeper ones are written as Rails, PHP and qs read them."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _deep_pairs(f"{name}[{key}]", item)
    elif isinstance(value, list) and value:
        needs_indexes = any(isinstance(item, (list, dict)) for item in value)
        for index, item in enumerate(value):
            yield from _deep_pairs(f"{name}[{index if needs_indexes else ''}]", item)
    elif value is not None:
        yield name, "" if value == [] else as_text(value)
