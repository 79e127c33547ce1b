"""Finds what would mislead an agent: flaws of format, dead links, and tools or flags that do not exist."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from manydoor._model.channel import Caller
from manydoor._model.errors import suggest
from manydoor._model.spec import PluginInfo, Schema
from manydoor.skills._files import MAIN
from manydoor.skills._markdown import without_code
from manydoor.skills._registry import RegistryCache
from manydoor.skills._skill import Skill
from manydoor.skills._view import SkillView

if TYPE_CHECKING:
    from manydoor._calls.view import DoorView

_OWN_FLAGS = ("json", "format", "yes", "output", "timeout", "help", "project", "load")
_WHEN = re.compile(
    r"\b(when(ever)?|if|before|after|while|during|trigger\w*"
    r"|(use|used|useful|invoke|load|apply)( (it|this|skill|only|first))* (for|to|on|at|in|with))\b",
    re.IGNORECASE,
)
_LINK = re.compile(
    r"(?:\]\([ \t]*|^ {0,3}\[(?!\^)[^]\n]+\]:[ \t]*)(?:<([^<>\n]+)>|((?:[^\s()]|\([^\s()]*\))+))", re.M
)
_CALL = re.compile(r"\bmanydoor(?: +-\S+(?: +[^\s-]\S*)?)*? +tools +(?:call|inspect) +((?:\\\r?\n|[^`\n])*)")
_WORD = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s;|&])+|[;|&]""")
_SPAN = re.compile(r"`(([a-z][a-z0-9-]*)_[\w-]+)(\(|` tool\b|`)")


def findings(gateway: "DoorView", names: Iterable[str] = ()) -> list[str]:
    """Check the named skills, or all on offer. Each finding gives file, line and how to mend it.

    The files of a mounted skill are fetched and checked only if it is named. Raises `Failure` for a name that
    is unknown or refused.
    """
    view = SkillView(gateway, Caller(), RegistryCache(gateway.services.config))
    named = [view.resolve(name) for name in names]
    found = [text for text in view.registry.problems if not named or text.partition(" ")[0] in named]
    catalog = _Catalog(gateway.services.catalog.plugins())
    for skill in view.usable(named or None):
        found += skill.warnings
        if skill.folder or (named and view.registry.entries[skill.name].remote):
            folder = view.where(skill.name).removesuffix(MAIN)
            found += [f"{folder}{finding}" for finding in _check(skill, catalog)]
    return [*found, *view.skipped.values()]


def omissions(gateway: "DoorView", names: Iterable[str] = ()) -> list[str]:
    """Name all that is left out of the named skills, or of all on offer, such as a `.env` file.

    These are no flaws, since a skill may well not need them. Raises as `findings` does.
    """
    view = SkillView(gateway, Caller(), RegistryCache(gateway.services.config))
    named = [view.resolve(name) for name in names]
    found = [] if named else list(view.registry.omissions)
    skill_folders = {entry.folder for entry in view.registry.entries.values()}
    for skill in view.usable(named or None):
        found += skill.omissions()
        nested = [path for path in skill.files.paths() if path.endswith(f"/{MAIN}")]
        for folder in map(posixpath.dirname, nested):
            if skill.folder and str(Path(skill.folder, folder)) not in skill_folders:
                found.append(
                    f"The skill {skill.name} serves {folder!r} as plain files. "
                    "To offer that folder as a skill too, add it to the `skills` setting."
                )
    return found


def _check(skill: Skill, catalog: "_Catalog") -> Iterator[str]:
    if not _WHEN.search(skill.description):
        line = skill.content.partition(b"\ndescription")[0].count(b"\n") + 2
        yield f'{MAIN}:{line}: the description never says when to use the skill; add "Use when ...".'
    paths = skill.files.paths()
    places = {".", *paths, *(parent.as_posix() for path in paths for parent in Path(path).parents)}
    for path in paths:
        if path.lower().endswith(".md"):
            text = skill.files.read(path).decode(errors="replace")
            for at, flaw in sorted([*_dead_links(text, path, places), *catalog.misuses(text, skill.source)]):
                line = text.count("\n", 0, at) + 1
                yield f"{path}:{line}: {flaw}"


def _dead_links(text: str, path: str, places: set[str]) -> Iterator[tuple[int, str]]:
    for link in _LINK.finditer(without_code(text, inline=True)):
        target = unquote(re.split("[#?]", link[1] or link[2])[0])
        # Agents resolve a link from the skill's root, and editors from the file.
        readings = {
            posixpath.normpath(posixpath.join(base, target)) for base in ("", posixpath.dirname(path))
        }
        if not re.match(r"[a-zA-Z][\w+.-]*:|//", target) and not readings & places:
            yield link.start(), f"dead link: the skill has no file {target}.{suggest(target, places)}"


class _Catalog:
    """Under no policy, since a tool that one door withholds still exists."""

    def __init__(self, plugins: list[PluginInfo]) -> None:
        specs = [spec for info in plugins for spec in info.specs]
        self._tools = {spec.name: spec for spec in specs if spec.kind == "tool"}
        self._plugins = {info.name for info in plugins}
        self._unknowable = {info.name for info in plugins if info.problems or not info.enabled}
        self._words = set(re.findall(r"[\w-]+", json.dumps([spec.to_json() for spec in specs], default=str)))

    def misuses(self, text: str, source: str) -> Iterator[tuple[int, str]]:
        from difflib import get_close_matches

        for call in _CALL.finditer(text):
            name, *words = _WORD.findall(call[1].replace("\\\r\n", " ").replace("\\\n", " ")) or [""]
            name = name.strip("\"'.,:)")
            if name in self._tools:
                yield from ((call.start(), flaw) for flaw in self._wrong_flags(name, words))
            elif re.fullmatch(r"[a-z][\w-]*", name) and name.partition("_")[0] not in self._unknowable:
                yield call.start(), self._missing(name)
        for span in _SPAN.finditer(text):
            name, plugin, after = span.groups()
            # Any code may be spelled like a tool, as `app_label` is, so it takes a further sign.
            if (
                plugin in self._plugins - self._unknowable
                and name not in self._words
                and (plugin == source or after != "`" or get_close_matches(name, self._tools, 1, 0.85))
            ):
                yield span.start(), self._missing(name)

    def _missing(self, name: str) -> str:
        return f"there is no tool called {name}.{suggest(name, self._tools)}"

    def _wrong_flags(self, tool: str, words: list[str]) -> Iterator[str]:
        schema = self._tools[tool].input_schema
        for word in words:
            if word[0] in ";|&#":
                return
            flag = re.match(r"\[?--([a-z][\w.-]*)", word)
            if flag and (name := flag[1].rstrip(".")) not in _OWN_FLAGS:
                path = name.replace("-", "_")
                if not _has(schema, schema, path) and not _has(
                    schema, schema, path.removeprefix("no_"), "boolean"
                ):
                    known = [f"--{key}" for key in schema.get("properties", ())]
                    yield f"{tool} has no flag --{name}.{suggest(f'--{name}', known)}"


def _has(root: Schema, schema: Schema | bool, path: str, kind: str = "", hops: int = 0) -> bool:
    """Whether the dotted `path` leads to a value of the schema, of the JSON type `kind` if given."""
    if not isinstance(schema, dict) or hops > 32:
        return schema is True
    if not path and not kind:
        return True
    options = schema.get("anyOf") or schema.get("oneOf") or []
    if "$ref" in schema:
        options = [root.get("$defs", {}).get(schema["$ref"].rpartition("/")[2], True)]
    if options:
        return any(_has(root, option, path, kind, hops + 1) for option in options)
    if not path:
        return kind in schema.get("type", kind)
    head, _, rest = path.partition(".")
    others: Schema | bool = schema.get("additionalProperties", False)
    members: Schema = {key.replace("-", "_"): member for key, member in schema.get("properties", {}).items()}
    return _has(root, members.get(head, others), rest, kind)
