"""One command from a shell, beside `fastmcp call` and a bare click + pluggy + pydantic script."""

import json
import sys

from tests.benchmarks.harness import BIN, Row, command, medians, timed
from tests.benchmarks.mcp_contenders import ADD, OURS, contenders, environment, stdio
from tests.core.installing import install

BARE = """
import click, pluggy, pydantic

pluggy.PluginManager("bare").load_setuptools_entrypoints("bare")

@pydantic.validate_call
def add(a: int, b: int) -> int:
    return a + b

@click.command()
@click.option("--a")
@click.option("--b")
def main(a, b):
    click.echo(add(a, b))

main()
"""
SUM = ["--a", "20", "--b", "22"]


def installed(work, plugins, tools):
    """Install plugins `p0`, `p1`... and return the options that run a command among them."""
    site, project = work / f"site{plugins}", work / f"project{plugins}"
    project.mkdir()
    for number in range(plugins):
        opening = f"from manydoor import Plugin\nplugin = Plugin('p{number}')\ntool = plugin.tool\n"
        install(site, f"p{number}", opening + "".join(ADD.format(n) for n in range(tools)))
    return {"cwd": project, "env": environment() | {"PYTHONPATH": str(site)}}


def fastmcp_call(folder, source, options):
    """A contender that calls the first of the tools in `source` with FastMCP's own command."""
    contenders(folder, source)
    server = folder / "on_fastmcp.py"
    server.write_text(
        f"{server.read_text().partition('import sys')[0]}if __name__ == '__main__': server.run()"
    )
    return command([BIN / "fastmcp", "call", server, "bench_add0", "a=20", "b=22"], "42", **options)


def run(work):
    (work / "bare.py").write_text(BARE)
    ours = [BIN / "manydoor", "tools"]
    for title, plugins, tools in (("1 plugin", 1, 1), ("50 plugins of 20 tools", 50, 20)):
        options = installed(work, plugins, tools)
        calls = {
            OURS: command([*ours, "call", "p0_add0", *SUM], "42", **options),
            "bare script": command([sys.executable, work / "bare.py", *SUM], "42", **options),
        }
        figures = medians(calls, rounds=21)
        yield Row(f"Shell call, {title}", figures[OURS], "bare script", figures["bare script"], "ms", 1 / 1.3)
        source = "".join(ADD.format(n) for n in range(plugins * tools))
        peer = fastmcp_call(work / f"peers{plugins}", source, options)
        figures = medians({OURS: calls[OURS], "fastmcp": peer})
        yield Row(f"Shell call, {title}", figures[OURS], "`fastmcp call`", figures["fastmcp"], "ms", 15)

    shell = {
        "_MANYDOOR_COMPLETE": "bash_complete",
        "COMP_WORDS": "manydoor tools call p49",
        "COMP_CWORD": "3",
    }
    warm = {
        "`tools list`": command([*ours, "list"], "p49_add19(a: int", **options),
        "`--help`": command([ours[0], "--help"], "Commands", **options),
        "`tools call NAME --help`": command([*ours, "call", "p49_add19", "--help"], "--a int", **options),
        "Completion": command(ours[:1], "p49_add19", cwd=options["cwd"], env=options["env"] | shell),
    }
    figures = medians(warm | {"bare": calls["bare script"]}, rounds=11)
    for title in warm:
        yield Row(f"{title}, 1,000 tools, warm", figures[title], "bare script", figures["bare"], "ms", 1)
    yield from large_results(work)


LARGE = """
from typing_extensions import TypedDict

class Order(TypedDict):
    id: int
    customer: str
    total: float
    note: str | None

@tool
def rows() -> list[Order]:
    return [{"id": n, "customer": f"Customer {n}", "total": n / 8, "note": None if n % 3 else "Leave at the door"} for n in range(14_000)]

@tool
def text() -> str:
    return "".join(f"Line {n}: the parcel left the depot at noon.\\n" for n in range(22_000))
"""  # noqa: E501


def large_results(work):
    """A shell call starts a process, so the peer's time runs from its launch too."""
    commands = contenders(work / "large", LARGE)
    for title, tool, last in (("structured", "rows", "Customer 13999"), ("of text", "text", "Line 21999")):

        def launched(tool=tool):
            with stdio("MCPServer", commands["MCPServer"], "modern") as client:
                return client.ask("tools/call", name=f"bench_{tool}", arguments={})

        words = [*commands[OURS][:-1], "tools", "call", f"bench_{tool}"]
        peer = timed(launched, lambda reply, last=last: last in json.dumps(reply["structuredContent"]))
        figures = medians({OURS: command(words, last, env=environment()), "peer": peer})
        yield Row(f"Shell call, 1 MB {title}", figures[OURS], "MCPServer, launched", figures["peer"], "ms", 1)
