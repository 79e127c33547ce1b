"""Translates a whole document into an `Api`. An operation that cannot be used costs only itself."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any, NamedTuple
from urllib.parse import unquote

from manydoor.schemas import Schema
from manydoor_mounts._openapi import media
from manydoor_mounts._openapi.abridging import abridged
from manydoor_mounts._openapi.bodies import add_body
from manydoor_mounts._openapi.document import Document, Node, member, text_of
from manydoor_mounts._openapi.inputs import Inputs
from manydoor_mounts._openapi.model import PATH_VARIABLE, Api, Operation, Place, Scheme, Unusable
from manydoor_mounts._openapi.parameters import add_parameters, declared_parameters
from manydoor_mounts._openapi.schemas import Schemas

# Not `trace`, whose reply would repeat the request's credentials.
_METHODS = ("get", "head", "options", "post", "put", "patch", "delete")
_LONGEST_TAG = 64
_LONGEST_INSTRUCTIONS = 1000


class _Entry(NamedTuple):
    """An operation as it is written."""

    method: str
    path: str
    node: Any
    path_item: Node

    @property
    def label(self) -> str:
        """Its `operationId`, or a name made of its method and path."""
        given = self.node.get("operationId") if isinstance(self.node, dict) else None
        return str(given) if given else self.words

    @property
    def words(self) -> str:
        """Its method and path, as a name."""
        return "_".join([self.method, *re.findall(r"[A-Za-z0-9]+", self.path)])


def translate(document: Document, supplied: Collection[Place], secured: Collection[str]) -> Api:
    """Translate every operation.

    Args:
        document: The API's document.
        supplied: The parameters that the config gives, which therefore are no arguments.
        secured: The security schemes whose secrets the config gives, of which the same is true.
    """
    root = document.root
    declared = member(member(root, "components", dict), "securitySchemes", dict)
    schemes = {name: _scheme(document, node) for name, node in declared.items()}
    places = [scheme.place for name in secured if (scheme := schemes.get(name))]
    faults: dict[str, str] = {}
    entries = _named(list(_entries(document, faults)))
    main_servers = _servers_of(root) or _commonest_server(entries.values())
    translator = _Translator(document, {*supplied, *places}, main_servers)
    operations = {}
    for name, entry in entries.items():
        try:
            operations[name] = translator.operation(entry)
        except Unusable as fault:
            faults[name] = fault.of(entry.method, entry.path)
        except RecursionError:
            faults[name] = Unusable("its schemas nest too deep").of(entry.method, entry.path)
    server = main_servers[0] if main_servers else "/"
    return Api(_instructions(root), server, schemes, operations, faults, translator.schemas.definitions)


class _Translator:
    def __init__(self, document: Document, supplied: Collection[Place], main_servers: list[str]) -> None:
        self.schemas = Schemas(document)
        self._document = document
        self._supplied = supplied
        self._main_servers = main_servers

    def operation(self, entry: _Entry) -> Operation:
        """Translate one operation. Raises `Unusable` if it cannot be called."""
        document = self._document
        node = document.follow(entry.node)
        path = _checked_path(entry.path)
        listed = [*member(entry.path_item, "parameters", list), *member(node, "parameters", list)]
        inputs = Inputs()
        declared = declared_parameters(document, path, listed)
        parameters = add_parameters(inputs, declared, self._supplied, self.schemas)
        body = add_body(inputs, document.follow(node.get("requestBody") or {}), self.schemas)
        checked = [*parameters, *([body.type_argument] if body and body.type_argument else [])]
        servers = _servers_of(node) or _servers_of(entry.path_item)
        is_on_main_server = not servers or any(server in self._main_servers for server in servers)
        description = _description(node) or f"{entry.method.upper()} {path}"
        return Operation(
            title=text_of(node, "summary") or None,
            description=f"{description}\n\n{body.advice}" if body and body.advice else description,
            tags=_tags(node),
            input_schema=self._input_schema(inputs),
            method=entry.method.upper(),
            path=path,
            server=None if is_on_main_server else servers[0],
            parameters=parameters,
            parameters_schema={"properties": {name: inputs.schemas[name] for name in checked}},
            body=body,
            accept=self._accept(node),
            security=_requirements(node.get("security", document.root.get("security"))),
        )

    def _input_schema(self, inputs: Inputs) -> Schema:
        schema: Schema = {"type": "object", "properties": abridged(inputs.schemas, self.schemas.definitions)}
        if inputs.required:
            schema["required"] = inputs.required
        if inputs.is_open:
            schema["additionalProperties"] = True
        return schema

    def _accept(self, node: Node) -> str:
        """Ask for JSON if the operation can answer with it, and otherwise for what it lists."""
        offered: list[str] = []
        for status, response in member(node, "responses", dict).items():
            with suppress(Unusable):  # A reply is passed on as it comes, so its description is not needed.
                if status.startswith("2"):
                    offered += member(self._document.follow(response), "content", dict)
        offered = list(filter(_can_be_asked_for, offered))
        json_types = sorted(filter(media.is_json, offered), key=lambda one: one != media.JSON)
        return ", ".join(dict.fromkeys(json_types[:1] or offered)) or f"{media.JSON}, */*;q=0.1"


def _can_be_asked_for(media_type: str) -> bool:
    """Whether it fits in a header, and is no range such as `image/*`."""
    return media_type.isascii() and media_type.isprintable() and "*" not in media_type


def _entries(document: Document, faults: dict[str, str]) -> Iterator[_Entry]:
    for path, node in member(document.root, "paths", dict).items():
        if path.startswith("x-"):
            continue
        try:
            path_item = document.follow(node or {})
        except Unusable as fault:
            faults[path] = f"The path {path} is left out: {fault}."
            continue
        for method in _METHODS:
            if method in path_item:
                yield _Entry(method, path, _followed(document, path_item[method]), path_item)


def _followed(document: Document, node: Any) -> Any:
    """An operation that is kept in a file of its own. A fault is reported when it is translated."""
    with suppress(Unusable):
        return document.follow(node)
    return node


def _named(entries: list[_Entry]) -> dict[str, _Entry]:
    """Give each a name of its own. None of those that share a label keeps it, since rules match names."""
    labels = Counter(entry.label for entry in entries)
    names = []
    for entry in entries:
        is_shared = labels[entry.label] > 1
        names.append(f"{entry.label}_{entry.words}" if is_shared else entry.label)
    uses = Counter(names)
    return {
        name if uses[name] == 1 else f"{entry.method} {entry.path}": entry
        for name, entry in zip(names, entries, strict=True)
    }


def _checked_path(path: str) -> str:
    """A path without the fragment by which some documents tell two operations apart.

    Raises:
        Unusable: It could lead away from the API's address.
    """
    path = path.partition("#")[0]
    if not path.startswith("/") or {".", ".."} & set(re.split(r"[/\\]", unquote(path))):
        raise Unusable("a path must start with a slash, and have no `.` or `..` as a segment")
    return path


def _description(node: Node) -> str:
    summary, description = text_of(node, "summary"), text_of(node, "description")
    text = description if description.startswith(summary) else f"{summary}\n\n{description}".strip()
    return f"Deprecated. {text}".strip() if node.get("deprecated") is True else text


def _tags(node: Node) -> tuple[str, ...]:
    """Its tags, without the characters that a rule could not name."""
    texts = [" ".join(re.sub(r"[*?\[\]]", " ", str(tag)).split()) for tag in member(node, "tags", list)]
    return tuple(text[:_LONGEST_TAG].strip() for text in texts if text and text.isprintable())


def _instructions(root: Node) -> str:
    info = member(root, "info", dict)
    first_paragraph = re.split(r"\n\s*\n", text_of(info, "description"))[0]
    return ": ".join(filter(None, [text_of(info, "title"), first_paragraph]))[:_LONGEST_INSTRUCTIONS]


def _servers_of(node: Any) -> list[str]:
    """The addresses in a node's `servers`, with each variable at its default."""
    listed = member(node, "servers", list) if isinstance(node, dict) else []
    return [_address(server) for server in listed if isinstance(server, dict) and text_of(server, "url")]


def _address(server: Node) -> str:
    def default(variable: re.Match[str]) -> str:
        return str(member(member(server, "variables", dict), variable[1], dict).get("default", variable[0]))

    return re.sub(PATH_VARIABLE, default, text_of(server, "url")).rstrip("/") or "/"


def _commonest_server(entries: Collection[_Entry]) -> list[str]:
    """Where a document names a server for each operation and none for all, the main one is the commonest."""
    firsts: Counter[str] = Counter()
    for entry in entries:
        servers = _servers_of(entry.node) or _servers_of(entry.path_item) or ["/"]
        firsts[servers[0]] += 1
    return [server for server, _ in firsts.most_common(1)]


def _requirements(listed: Any) -> list[list[str]] | None:
    """The names of the schemes in each choice of a `security` list, or None if there is no such list."""
    if not isinstance(listed, list):
        return None
    return [list(choice) for choice in listed if isinstance(choice, dict)]


def _scheme(document: Document, node: Any) -> Scheme | None:
    with suppress(Unusable):
        match document.follow(node):
            case {"type": "apiKey", "in": "header" | "query" | "cookie" as location, "name": str(name)}:
                return Scheme(location, name)
            case {"type": "http", "scheme": str(word)} if word.lower() != "digest":
                return Scheme("header", "Authorization", word.capitalize())
            case {"type": "oauth2" | "openIdConnect"}:
                return Scheme("header", "Authorization", "Bearer")
    return None
