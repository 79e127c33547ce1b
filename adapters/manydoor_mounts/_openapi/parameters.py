"""Reads an operation's parameters: those in its path, its query, its headers and its cookies."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from manydoor_mounts._openapi.document import Document, Node, member, text_of
from manydoor_mounts._openapi.inputs import Inputs
from manydoor_mounts._openapi.model import PATH_VARIABLE, Parameter, Place, Unusable, place_of
from manydoor_mounts._openapi.schemas import Schemas

# The styles of each location, with the default first. Arguments are named in this order of locations.
STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}
_TOKEN = r"[\w!#$%&'*+.^`|~-]+"
# OpenAPI says to ignore the first three. The rest would change where a request goes, or what it means.
_RESERVED_HEADER = re.compile(
    r"""accept | content-type | authorization
    | host | cookie | connection | keep-alive | te | trailer | transfer-encoding | upgrade | expect
    | content-length | accept-encoding | proxy-.* | (x-)?forwarded(-.*)? | x-real-ip
    | x-(http-)?method(-override)? | x-(original|rewrite)-ur[il]""",
    re.VERBOSE,
)


def declared_parameters(document: Document, path: str, nodes: Iterable[Any]) -> dict[Place, Node]:
    """The parameters of a path and its operation. A later one replaces an earlier one of the same place.

    Raises:
        Unusable: One has no name, or is in no known location.
    """
    variables = re.findall(PATH_VARIABLE, path)
    # A variable that the document forgot to declare is still needed.
    found = {("path", name): {"name": name, "in": "path", "schema": {"type": "string"}} for name in variables}
    for node in map(document.follow, nodes):
        name, location = member(node, "name", str), member(node, "in", str)
        if not name or location not in STYLES:
            raise Unusable(f"the parameter {name!r} needs a name, and an `in` among {', '.join(STYLES)}")
        if location != "path" or name in variables:
            found[place_of(location, name)] = node
    return dict(sorted(found.items(), key=lambda item: list(STYLES).index(item[0][0])))


def add_parameters(
    inputs: Inputs, declared: dict[Place, Node], supplied: Collection[Place], schemas: Schemas
) -> dict[str, Parameter]:
    """Make an argument of each parameter that is the caller's to give, and not `supplied` by the config.

    Raises `Unusable` if one cannot be sent.
    """
    parameters = {}
    for (location, key), node in declared.items():
        is_reserved = location == "header" and _RESERVED_HEADER.fullmatch(key.replace("_", "-"))
        if is_reserved or (location, key) in supplied:
            continue
        media_type, content = next(iter(member(node, "content", dict).items()), (None, node))
        parameter = _parameter(node)._replace(media_type=media_type)
        schema = schemas.convert(content.get("schema") if isinstance(content, dict) else None)
        if description := text_of(node, "description"):
            schema["description"] = description
        if node.get("deprecated") is True:
            schema["deprecated"] = True
        is_required = location == "path" or node.get("required") is True
        parameters[inputs.add(parameter.name, location, schema, required=is_required)] = parameter
    return parameters


def styled(name: str, location: str, node: Node, styles: tuple[str, ...]) -> Parameter:
    """A parameter with the style that `node` gives it.

    Raises:
        Unusable: That style is not among `styles`.
    """
    style = member(node, "style", str) or styles[0]
    if style not in styles:
        raise Unusable(f"{name!r} has the style {style!r}, which a {location} cannot have")
    explode = node.get("explode", style == "form") is True
    return Parameter(name, location, style, explode, node.get("allowReserved") is True)


def _parameter(node: Node) -> Parameter:
    """Read one parameter.

    Raises:
        Unusable: Its name or its style is not valid in its location.
    """
    name, location = node["name"], node["in"]
    if location in ("header", "cookie") and not re.fullmatch(_TOKEN, name, re.ASCII):
        raise Unusable(f"{name!r} cannot be the name of a {location}")
    parameter = styled(name, location, node, STYLES[location])
    return parameter._replace(multi_segment=node.get("x-multi-segment") is True)
