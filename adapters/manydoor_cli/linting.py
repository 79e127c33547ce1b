"""What `doctor` says of plugins that work, but would serve an agent badly."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple
from urllib.parse import unquote

from manydoor import Config, Spec
from manydoor.doors import VIEW_TYPE, PluginInfo
from manydoor.schemas import subschemas
from manydoor.toolkit import matches, suggest

_COSTLY_TOOL_TOKENS = 1500
_CHARACTERS_PER_TOKEN = 4
_PORTABLE_PARAMETER_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_URI_VARIABLE_NAME = re.compile(r"\w+(?=})")
# A pattern that matches no capability may be meant for skills: it has one of their prefixes, or a hyphen
# after its prefix, or it is `*`.
_MAY_MEAN_SKILLS = re.compile(r"project_|skills_|[^_:]*_.*-|\*$")


class _Flaw(NamedTuple):
    """Something in a spec that serves an agent badly."""

    kind: str
    fault: str
    """It follows the spec's name."""
    remedy: str
    """What its author can do."""


def lint(plugins: Sequence[PluginInfo], config: Config) -> list[str]:
    """The findings about the plugins and the config. Raises `OSError` if pyproject.toml cannot be read."""
    specs = [spec for info in plugins for spec in info.specs]
    findings = [
        f"Plugin {info.name} has no instructions. Say in Plugin(instructions=…) when to use it."
        for info in plugins
        if info.specs and not info.instructions and info.name not in config.mounts
    ]
    for info in plugins:
        findings += _lint_mount(info) if info.name in config.mounts else _lint_plugin(info)
    findings += _shared_uris(specs)
    findings += _missing_views(specs)
    findings += _unread_config(config)
    findings += _unmatched_patterns(config, specs)
    findings += _denials_lost_to_renaming(config, specs)
    return findings


def context_cost(specs: Sequence[Spec]) -> int:
    """About how many tokens the tools take in a model's context."""
    tools = [spec for spec in specs if spec.kind == "tool" and not spec.is_for_views]
    shown = [(spec.name, spec.description, spec.input_schema) for spec in tools]
    return len(json.dumps(shown, ensure_ascii=False, separators=(",", ":"))) // _CHARACTERS_PER_TOKEN


def _lint_plugin(info: PluginInfo) -> Iterator[str]:
    for spec in info.specs:
        yield from (f"{spec.name} {flaw.fault}. {flaw.remedy}" for flaw in dict.fromkeys(_flaws_of(spec)))


def _lint_mount(info: PluginInfo) -> Iterator[str]:
    """A mount's code is somebody else's, and it may have thousands of tools. So each flaw is named once."""
    flawed: dict[str, dict[str, str]] = {}
    for spec in info.specs:
        for flaw in _flaws_of(spec) if spec.kind == "tool" else ():
            if flaw.kind != "undescribed parameter":
                flawed.setdefault(flaw.kind, {}).setdefault(spec.name, flaw.fault)
    for kind, faults in flawed.items():
        (name, fault), *others = faults.items()
        more = f" The mount has {len(others)} more like it." if others else ""
        key = "tools" if kind == "no description" else "exclude"
        yield f"{name} {fault}.{more} See `{key}` in [mounts.{info.name}]."


def _flaws_of(spec: Spec) -> Iterator[_Flaw]:
    if not spec.description:
        yield _Flaw("no description", "has no description", "Give the function a docstring.")
    if spec.kind != "tool":
        return
    parameters = spec.input_schema.get("properties", {})
    undescribed = [name for name, schema in parameters.items() if not _is_described(schema)]
    if undescribed:
        fault = f"does not describe {', '.join(undescribed)}"
        yield _Flaw("undescribed parameter", fault, "Add an `Args:` section to its docstring.")
    for name in parameters:
        if not _PORTABLE_PARAMETER_NAME.fullmatch(name):
            fault = f"has the parameter name {name!r}, which model APIs refuse"
            yield _Flaw("parameter name", fault, "Keep it to ASCII.")
    # Clients see the schema as it is written, so references and unions are not followed here.
    for schema in subschemas(spec.input_schema):
        if "$ref" in schema:
            yield _refused("a recursive type, whose `$ref`", "Flatten it, or take JSON text.")
        elif {"type": "null"} in schema.get("anyOf", ()):
            yield _refused("a nullable union, which", "Give it the default None.")
        elif "prefixItems" in schema:
            yield _refused("a tuple, whose `prefixItems`", "Take a list or a model.")
        elif not schema.keys() & {"type", "anyOf", "enum"}:
            yield _refused("a value of any type, which", "Name the type in place of Any.")
    cost = context_cost([spec])
    if cost > _COSTLY_TOOL_TOKENS:
        fault = f"costs about {cost} tokens of context"
        yield _Flaw("cost", fault, "Shorten it, or move the know-how to a skill.")


def _refused(what: str, remedy: str) -> _Flaw:
    return _Flaw(what, f"takes {what} some clients refuse", remedy)


def _is_described(schema: object) -> bool:
    return isinstance(schema, dict) and "description" in schema


def _shared_uris(specs: Sequence[Spec]) -> Iterator[str]:
    owners: dict[str, str] = {}
    for spec in specs:
        if spec.uri:
            owner = owners.setdefault(_URI_VARIABLE_NAME.sub("", spec.uri), spec.name)
            if owner != spec.name:
                yield f"{spec.name} and {owner} share the URI {spec.uri}, so one is never read."


def _missing_views(specs: Sequence[Spec]) -> Iterator[str]:
    views = {(spec.plugin, unquote(spec.uri or "")) for spec in specs if spec.is_view}
    for spec in specs:
        if spec.view and (spec.plugin, unquote(spec.view)) not in views:
            yield f"{spec.name} lacks its view. Declare {spec.view} with mime_type={VIEW_TYPE!r}."


def _unread_config(config: Config) -> Iterator[str]:
    pyproject = config.root / "pyproject.toml"
    if config.file in (None, pyproject) or not pyproject.is_file():
        return
    if b"[tool.manydoor" in pyproject.read_bytes():
        yield f"[tool.manydoor] in {pyproject} is not read, since {config.file} is. Keep one."


def _unmatched_patterns(config: Config, specs: Sequence[Spec]) -> Iterator[str]:
    known = [spec.name for spec in specs] + [f"tag:{tag}" for spec in specs for tag in spec.tags]
    for place, patterns in config.pattern_lists().items():
        for pattern in patterns:
            is_used = any(matches(spec.name, [pattern], spec.tags) for spec in specs)
            if not is_used and not _MAY_MEAN_SKILLS.match(pattern):
                yield f"{place}: {pattern} matches nothing.{suggest(pattern, known)}"


def _denials_lost_to_renaming(config: Config, specs: Sequence[Spec]) -> Iterator[str]:
    """Rules match a mounted tool's new name, so renaming it can undo a `deny`."""
    tags = {spec.name: spec.tags for spec in specs if spec.kind == "tool"}
    for mount, table in config.mounts.items():
        for own_name, changes in table.get("tools", {}).items():
            old, new = f"{mount}_{_NOT_IN_A_NAME.sub('_', own_name)}", f"{mount}_{changes.get('name', '')}"
            for door, rules in config.doors.items():
                if new in tags and matches(old, rules.deny) and not matches(new, rules.deny, tags[new]):
                    yield f"[doors.{door}] deny matches {old}, but not {new}, which is its new name."
