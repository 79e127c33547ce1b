"""What `doctor` says of plugins that work, but would serve an agent badly."""

import json
import re
from collections.abc import Iterator, Sequence
from fnmatch import filter as matching

from manydoor import Config, Spec
from manydoor.doors import PluginInfo
from manydoor.schemas import subschemas
from manydoor.toolkit import suggest

_COSTLY_TOOL = 1500
# A name with a hyphen after its prefix may be a skill's. So may one with either of these prefixes.
_MAY_MEAN_SKILLS = r"project_|skills_|[^_]*_.*-|\*$"


def lint(plugins: Sequence[PluginInfo], config: Config) -> list[str]:
    specs = [spec for info in plugins for spec in info.specs]
    findings = [
        f"Plugin {info.name} has no instructions. Say in Plugin(instructions=…) when to use it."
        for info in plugins
        if info.specs and not info.instructions
    ]
    findings += [f"{spec.name} {finding}" for spec in specs for finding in dict.fromkeys(_lint(spec))]
    served: dict[str, str] = {}
    for spec in specs:
        if spec.uri and (first := served.setdefault(re.sub(r"\w+}", "}", spec.uri), spec.name)) != spec.name:
            findings.append(f"{spec.name} and {first} share the URI {spec.uri}, so one is never read.")
    names = [spec.name for spec in specs]
    other = config.root / "pyproject.toml"
    if config.file not in (None, other) and other.is_file() and b"[tool.manydoor" in other.read_bytes():
        findings.append(f"[tool.manydoor] in {other} is not read, since {config.file} is. Keep one.")
    for where, pattern in _name_patterns(config):
        if not matching(names, pattern) and not re.match(_MAY_MEAN_SKILLS, pattern):
            findings.append(f"{where}: {pattern} matches nothing.{suggest(pattern, names)}")
    return findings


def _name_patterns(config: Config) -> Iterator[tuple[str, str]]:
    """Yield each pattern of capability names in the config, after the place where it stands."""
    for door, rules in config.doors.items():
        for key in ("allow", "deny", "approve"):
            yield from ((f"[doors.{door}] {key}", pattern) for pattern in getattr(rules, key))
    for key in ("known_only", "reveal", "accept"):
        yield from ((f"[redaction] {key}", pattern) for pattern in getattr(config.redaction, key))


def context_cost(specs: Sequence[Spec]) -> int:
    """About how many tokens the tools take in a model's context, at four characters each."""
    shown = [(spec.name, spec.description, spec.input_schema) for spec in specs if spec.kind == "tool"]
    return len(json.dumps(shown, ensure_ascii=False, separators=(",", ":"))) // 4


def _lint(spec: Spec) -> Iterator[str]:
    if not spec.description:
        yield "has no description. Give the function a docstring."
    if spec.kind != "tool":
        return
    parameters = spec.input_schema.get("properties", {})
    if bare := [
        name for name, one in parameters.items() if not isinstance(one, dict) or "description" not in one
    ]:
        yield f"does not describe {', '.join(bare)}. Add an `Args:` section to its docstring."
    for name in parameters:
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
            yield f"has the parameter name {name!r}, which model APIs refuse. Keep it to ASCII."
    for node in subschemas(spec.input_schema):
        if "$ref" in node:
            yield "takes a recursive type, whose `$ref` some clients refuse. Flatten it, or take JSON text."
        elif {"type": "null"} in node.get("anyOf", ()):
            yield "takes a nullable union, which some clients refuse. Give it the default None."
        elif "prefixItems" in node:
            yield "takes a tuple, whose `prefixItems` some clients refuse. Take a list or a model."
        elif not node.keys() & {"type", "anyOf", "enum"}:
            yield "takes a value of any type, which some clients refuse. Name the type in place of Any."
    if (cost := context_cost([spec])) > _COSTLY_TOOL:
        yield f"costs about {cost} tokens of context. Shorten it, or move the know-how to a skill."
