"""An author's mistake names the plugin, the function and the mend; decorated functions keep their types."""

import socket
import subprocess
import sys
from importlib.util import find_spec

import pytest

from manydoor import DefinitionError, Plugin
from manydoor.testing import Harness


def untyped(limit): ...
def unsupported(connection: socket.socket): ...
def starred(*words: str): ...
def opaque() -> socket.socket: ...
def by_id(id: int): ...
def unbound(self): ...


@pytest.mark.parametrize(
    ("function", "uri", "mend"),
    [
        (untyped, None, "give the parameter limit a type hint"),
        (unsupported, None, "parameter connection: "),
        (starred, None, "replace *words: str with named parameters"),
        (opaque, None, "Use a type that JSON can hold"),
        (unbound, None, "declare the bound method"),
        (by_id, "shop://order/{key}", "add a parameter called key"),
        (by_id, "shop://order", "put {id} in shop://order"),
        (by_id, "shop://order/{id*}", "{+x}"),
    ],
)
def test_a_bad_function_spares_the_rest(function, uri, mend):
    plugin = Plugin("shop")
    assert (plugin.resource(uri) if uri else plugin.tool)(function) is function
    plugin.tool(name="fine")(lambda: 1)
    with Harness(plugin) as harness:
        (info,) = harness.app.catalog.plugins()
        assert harness.call("shop_fine") == 1
    (problem,) = info.problems
    assert problem.startswith(f"Plugin 'shop', {function.__name__}: ")
    assert mend in problem


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda plugin: Plugin("My_Shop"), "'My_Shop': rename it"),
        (lambda plugin: plugin.tool(name="a.b")(by_id), "'shop', by_id: .* at most 64"),
        (lambda plugin: plugin.tool(name="a" * 60)(by_id), "'shop', by_id: .* at most 64"),
        (lambda plugin: plugin.tool(plugin.tool(by_id)), "already a tool called shop_by_id"),
        (lambda plugin: plugin.tool(readonly=True)(by_id), "by_id: drop the option readonly.* read_only"),
        (lambda plugin: plugin.prompt(destructive=True)(by_id), "by_id: drop the option destructive"),
        (lambda plugin: plugin.tool(timeout="3")(by_id), "by_id: give timeout a number"),
        (lambda plugin: plugin.tool(read_only=True, destructive=True)(by_id), "Drop one"),
        (lambda plugin: plugin.tool("find"), r"tool\(name='find'\)"),
        (lambda plugin: plugin.resource(by_id), "by_id: a resource needs a URI"),
    ],
)
def test_what_shows_at_once_raises_at_once(mistake, words):
    with pytest.raises(DefinitionError, match=words):
        mistake(Plugin("shop"))


TYPED = """
from typing import assert_type
from manydoor import Plugin

plugin = Plugin("shop")

@plugin.tool
def bare(a: int) -> int: return a
@plugin.tool(read_only=True)
async def optioned(a: int) -> str: return str(a)
@plugin.resource("shop://{a}")
def resource(a: int) -> bytes: return bytes(a)
@plugin.prompt(title="T")
def prompt(a: int) -> str: return str(a)

async def use() -> None:
    assert_type((bare(1), await optioned(1), resource(1), prompt(1)), tuple[int, str, bytes, str])
    bare("wrong")
"""


@pytest.mark.slow
@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_decorated_functions_keep_their_types(checker, tmp_path):
    if not find_spec(checker):
        pytest.skip(f"{checker} is in the lint group, which is not installed.")
    (tmp_path / "typed.py").write_text(TYPED)
    options = ["--pythonpath", sys.executable] if checker == "pyright" else ["--strict"]
    done = subprocess.run(
        [sys.executable, "-m", checker, *options, "typed.py"], cwd=tmp_path, capture_output=True, text=True
    )
    errors = [line for line in done.stdout.splitlines() if "error:" in line]
    assert len(errors) == 1, done.stdout + done.stderr
    assert "typed.py:18" in errors[0]
