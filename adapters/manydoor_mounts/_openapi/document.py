"""An OpenAPI document: parsing it, and following its references."""

import hashlib
import json
import posixpath
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from manydoor.schemas import BrokenReference, resolve
from manydoor_mounts._openapi.model import Unusable

MOST_BYTES = 128 * 1024 * 1024
"""The size of a document, or of a file that it refers to."""

_VERSIONS = ("3.0", "3.1")
_SUFFIXES = (".json", ".yaml", ".yml")

Node = dict[str, Any]


class Document:
    """A parsed document, which reads the files that it refers to when they are first needed.

    Args:
        source: Its JSON or YAML text.
        folder: Where the files that it may refer to are. One that came from a URL may refer to none.

    Raises:
        Unusable: It is no OpenAPI 3.0 or 3.1 document.
    """

    def __init__(self, source: bytes, folder: Path | None) -> None:
        self.root: Node = _checked(_parse(source))
        self.digests: dict[str, str] = {}
        """The `digest_of` each file that was wanted, by its path from the folder."""
        self._folder = folder
        self._files: dict[str, Any] = {"": self.root}

    def follow(self, node: Any) -> Node:
        """Return the object that `node` is or refers to, with what is written beside each reference.

        Raises:
            Unusable: It is no object, or a reference leads nowhere or in a circle.
        """
        followed = set()
        while isinstance(node, dict) and isinstance(reference := node.get("$ref"), str):
            if reference in followed:
                raise Unusable(f"the reference {reference} leads in a circle")
            followed.add(reference)
            node = self.target(reference) | {key: value for key, value in node.items() if key != "$ref"}
        if not isinstance(node, dict):
            raise Unusable(f"it has {json.dumps(node)[:40]} where an object belongs")
        return node

    def target(self, reference: str) -> Node:
        """Return what one reference names.

        Raises:
            Unusable: There is no such object, or it is in a document that may not be read.
        """
        with suppress(BrokenReference):  # With `$id`, even a URL may name a schema of this document.
            if not _is_file(reference):
                return resolve(self.root, reference)
        path, _, fragment = reference.partition("#")
        try:
            return resolve(self._file(path), f"#{fragment}")
        except BrokenReference:
            raise Unusable(f"the reference {reference} leads nowhere") from None

    def _file(self, path: str) -> Node:
        """The content of a file, whose own references then start from the folder too.

        Raises:
            Unusable: It may not be read, or cannot be.
        """
        if path not in self._files:
            try:
                self._files[path] = _rebased(_parse(self._read(path)), path)
            except Unusable as fault:
                self._files[path] = fault
        content = self._files[path]
        if isinstance(content, Unusable):
            raise Unusable(f"it refers to {path}, but {content}")
        return content if isinstance(content, dict) else {}

    def _read(self, path: str) -> bytes:
        """Read a file of the folder.

        Raises:
            Unusable: It may not be read, or cannot be.
        """
        if self._folder is None or not _is_file(path):
            raise Unusable("no other document is fetched. Bundle them into one file")
        name = unquote(path)
        self.digests[name] = ""
        source = read_within(self._folder, name)
        self.digests[name] = digest_of(source)
        return source


def read_within(folder: Path, name: str) -> bytes:
    """Read a file that a document in `folder` refers to.

    Raises:
        Unusable: It is elsewhere, also by way of a link, is of another type, or cannot be read.
    """
    is_allowed = False
    with suppress(OSError, ValueError, RuntimeError):  # A name with NUL, or links in a circle.
        file = (folder / name).resolve()
        is_allowed = file.is_relative_to(folder.resolve()) and file.suffix.lower() in _SUFFIXES
    if not is_allowed:
        raise Unusable("only JSON and YAML files within the document's own folder are read")
    return read_file(file)


def read_file(file: Path) -> bytes:
    """Read a document's file.

    Raises:
        Unusable: It cannot be read, or is too large.
    """
    try:
        if file.stat().st_size > MOST_BYTES:
            raise Unusable(f"it is over the limit of {MOST_BYTES} bytes")
        return file.read_bytes()
    except OSError as error:
        raise Unusable(f"it cannot be read: {error.strerror}") from None


def digest_of(source: bytes) -> str:
    """What tells one content from another."""
    return hashlib.sha256(source).hexdigest()


def member(node: Node, key: str, kind: type) -> Any:
    """The value of a key, or an empty one if it is missing or of another type."""
    value = node.get(key)
    return value if isinstance(value, kind) else kind()


def text_of(node: Node, key: str) -> str:
    """A key's text, trimmed, and with no lone surrogate, which no door could send."""
    text: str = member(node, key, str).strip()
    return text if text.isascii() else text.encode(errors="replace").decode()


def _parse(source: bytes) -> Any:
    """Parse JSON or YAML, whatever the file is called.

    Raises:
        Unusable: It is neither.
    """
    try:
        return json.loads(source, parse_constant=str)
    except (ValueError, RecursionError) as error:
        json_error = str(error)
    from manydoor_mounts._openapi.yaml_data import load_yaml

    try:
        return load_yaml(source)
    except ValueError as error:
        if source.lstrip().startswith(b"{"):
            raise Unusable(f"it is not valid JSON: {json_error}") from None
        raise Unusable(f"it is not valid YAML: {error}") from None


def _checked(root: Any) -> Node:
    """Return the root of a document.

    Raises:
        Unusable: It is of another kind or version.
    """
    if isinstance(root, dict) and "swagger" in root and "openapi" not in root:
        raise Unusable("it is Swagger 2.0. Convert it to OpenAPI 3 first, as with `npx swagger2openapi`")
    if not isinstance(root, dict) or "openapi" not in root:
        raise Unusable("it has no `openapi` key. Give the JSON or YAML document, not a page that shows it")
    version = str(root["openapi"])[:20]
    if ".".join(version.split(".")[:2]) not in _VERSIONS:
        raise Unusable(f"it is OpenAPI {version}, and only {' and '.join(_VERSIONS)} are read")
    return root


def _is_file(reference: str) -> bool:
    """Whether a reference starts with a path, and not with `#` or a URL."""
    with suppress(ValueError):
        parts = urlsplit(reference)
        return bool(parts.path) and not (parts.scheme or parts.netloc)
    return False


def _rebased(content: Any, path: str) -> Any:
    """Make each reference in the file at `path` start from the document's folder."""
    pending, seen = [content], set()
    for node in pending:
        if not isinstance(node, (dict, list)) or id(node) in seen:  # YAML's aliases share their values.
            continue
        seen.add(id(node))
        pending.extend(node.values() if isinstance(node, dict) else node)
        reference = node.get("$ref") if isinstance(node, dict) else None
        if not isinstance(node, dict) or not isinstance(reference, str):
            continue
        if reference.startswith("#"):
            node["$ref"] = path + reference
        elif _is_file(reference):
            other, mark, fragment = reference.partition("#")
            from_folder = posixpath.normpath(posixpath.join(posixpath.dirname(path), other))
            node["$ref"] = from_folder + mark + fragment
    return content
