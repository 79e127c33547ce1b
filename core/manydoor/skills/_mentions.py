"""Checks the tools and flags that a skill's text mentions against those that exist."""

import json
import re
from collections.abc import Iterator

from manydoor._model.errors import suggest
from manydoor._model.spec import PluginInfo, Schema

_CLI_FLAGS = ("json", "format", "yes", "output", "timeout", "help", "project", "load")
_TYPO_SIMILARITY = 0.85
_MOST_HOPS = 32  # A schema may refer to itself.
_COMMAND = re.compile(
    r"""\bmanydoor
    (?: [ ]+-\S+ (?:[ ]+[^\s-]\S*)? )*?      # global options, with their values
    [ ]+tools [ ]+(?:call|inspect) [ ]+
    (?P<words> (?:\\\r?\n | [^`\n])* )       # to the end of the span or of the continued line""",
    re.VERBOSE,
)
_CONTINUATION = re.compile(r"\\\r?\n")
_SHELL_WORD = re.compile(r"""(?:"(?:[^"\\]|\\.)*"|'[^']*'|[^\s;|&])+|[;|&]""")
_COMMAND_ENDS = (";", "|", "&", "#")
_TOOL_NAME = re.compile(r"[a-z][\w-]*")  # Not a placeholder, such as NAME or <tool>.
_FLAG = re.compile(r"\[?--(?P<name>[a-z][\w.-]*)")
_CODE_SPAN = re.compile(r"`(?P<name>(?P<plugin>[a-z][a-z0-9-]*)_[\w-]+)(?:(?P<as_tool>\(|` tool\b)|`)")


class ToolMentions:
    """Knows the tools of `plugins`. Give it all of them: a tool that one door withholds still exists."""

    def __init__(self, plugins: list[PluginInfo]) -> None:
        specs = [spec for info in plugins for spec in info.specs]
        self._tools = {spec.name: spec for spec in specs if spec.kind == "tool"}
        # Nobody can say which tools a broken or disabled plugin has.
        self._unloaded = {info.name for info in plugins if info.problems or not info.enabled}
        self._loaded = {info.name for info in plugins} - self._unloaded
        all_specs = json.dumps([spec.to_json() for spec in specs], default=str)
        self._words_in_specs = set(re.findall(r"[\w-]+", all_specs))

    def mistakes(self, text: str, source: str) -> Iterator[tuple[int, str]]:
        """Yield the position of each unknown tool or flag in a skill of `source`, and the finding."""
        for command in _COMMAND.finditer(text):
            for finding in self._check_command(command["words"]):
                yield command.start(), finding
        for span in _CODE_SPAN.finditer(text):
            if self._names_missing_tool(span, source):
                yield span.start(), self._no_such_tool(span["name"])

    def _check_command(self, line: str) -> Iterator[str]:
        words = _SHELL_WORD.findall(_CONTINUATION.sub(" ", line))
        if not words:
            return
        name = words[0].strip("\"'.,:)")
        plugin = name.partition("_")[0]
        if name in self._tools:
            yield from self._check_flags(name, words[1:])
        elif _TOOL_NAME.fullmatch(name) and plugin not in self._unloaded:
            yield self._no_such_tool(name)

    def _check_flags(self, tool: str, words: list[str]) -> Iterator[str]:
        schema = self._tools[tool].input_schema
        for word in words:
            if word.startswith(_COMMAND_ENDS):
                return
            flag = _FLAG.match(word)
            if flag is None:
                continue
            name = flag["name"].rstrip(".")
            if name not in _CLI_FLAGS and not _takes_flag(schema, name):
                known = [f"--{key}" for key in schema.get("properties", ())]
                yield f"{tool} has no flag --{name}.{suggest(f'--{name}', known)}"

    def _names_missing_tool(self, span: re.Match[str], source: str) -> bool:
        from difflib import get_close_matches

        name, plugin = span["name"], span["plugin"]
        if plugin not in self._loaded or name in self._words_in_specs:
            return False
        # Any code may be spelled like a tool, as `app_label` is, so it takes a further sign.
        if plugin == source or span["as_tool"]:
            return True
        return bool(get_close_matches(name, self._tools, n=1, cutoff=_TYPO_SIMILARITY))

    def _no_such_tool(self, name: str) -> str:
        return f"there is no tool called {name}.{suggest(name, self._tools)}"


def _takes_flag(schema: Schema, flag: str) -> bool:
    """Whether `--flag` sets a parameter or a field of one, or as `--no-NAME` clears a boolean."""
    path = flag.replace("-", "_")
    return _has(schema, schema, path) or _has(schema, schema, path.removeprefix("no_"), "boolean")


def _has(root: Schema, schema: Schema | bool, path: str, kind: str = "", hops: int = 0) -> bool:
    """Whether the dotted `path` leads to a value of the schema, of the JSON type `kind` if given."""
    if not isinstance(schema, dict) or hops > _MOST_HOPS:
        return schema is True
    if not path and not kind:
        return True
    if alternatives := _alternatives(root, schema):
        return any(_has(root, alternative, path, kind, hops + 1) for alternative in alternatives)
    if not path:
        return "type" not in schema or kind in schema["type"]
    head, _, rest = path.partition(".")
    members: Schema = {key.replace("-", "_"): member for key, member in schema.get("properties", {}).items()}
    other_members: Schema | bool = schema.get("additionalProperties", False)
    return _has(root, members.get(head, other_members), rest, kind)


def _alternatives(root: Schema, schema: Schema) -> list[Schema | bool]:
    """The schemas that stand in for a union or a reference. One that cannot be found allows anything."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [root.get("$defs", {}).get(name, True)]
    return schema.get("anyOf") or schema.get("oneOf") or []
