"""Each call at the command line leaves exactly one audit entry, however early it fails."""

import json
import shlex

import pytest

SHOP = """
from manydoor import Plugin
plugin = Plugin("shop")

@plugin.tool(read_only=True)
def echo(text: str) -> str:
    return text

@plugin.tool(read_only=True)
def hidden() -> None: ...
"""
CONFIG = 'audit = "audit.jsonl"\ndoors.cli.deny = ["shop_hidden"]\n'
UNREADABLE = ("shop_echo", "invalid_argument", None)


def audited(stage, line, **options):
    (stage.project / "shop.py").write_text(SHOP)
    (stage.project / "manydoor.toml").write_text(CONFIG)
    stage.run(*shlex.split(line), **options)
    entries = map(json.loads, (stage.project / "audit.jsonl").read_text().splitlines())
    return [(entry["capability"], entry["outcome"], entry["arguments"]) for entry in entries]


@pytest.mark.parametrize(
    ("words", "entries"),
    [
        ("shop_echo --text a --load shop.py", [("shop_echo", "ok", {"text": "a"})]),
        ("shop_gone --load shop.py", [("shop_gone", "not_found", None)]),
        ("shop_hidden --load shop.py", [("shop_hidden", "permission_denied", None)]),
        ("--load shop.py shop_echo", [("shop_echo", "invalid_argument", {})]),
        ("--load shop.py shop_echo --text", [UNREADABLE]),
        ("--load shop.py shop_echo --json {", [UNREADABLE]),
        ("--load shop.py shop_echo --text --help --text b", [UNREADABLE]),
        ("--load shop.py shop_echo --text a --timeout soon", [UNREADABLE]),
        ("--load shop.py shop_echo --text a --output nowhere/file", [UNREADABLE]),
        ("shop_echo --help --load shop.py", []),
        ("shop_gone --help", []),
    ],
)
def test_a_call(stage, words, entries):
    assert audited(stage, f"tools call {words}") == entries


def test_each_line_of_a_batch_that_names_a_tool(stage):
    lines = ['{"name": "shop_echo", "argumnts": {}}', '{"name": "shop_hidden"}', '{"arguments": {}}']
    entries = audited(stage, "tools batch --load shop.py", input="\n".join(lines))
    assert entries == [UNREADABLE, ("shop_hidden", "permission_denied", {})]
