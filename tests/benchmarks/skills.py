"""Skills at scale: the whole `skills/list` beside the MCP SDK's, and search and sync beside a tool call."""

import json
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil

from tests.benchmarks.harness import BIN, Row, command, medians

SDK = """
from mcp.extensions.skills.server import Skills
from mcp.server.mcpserver import MCPServer

MCPServer("peer", extensions=[Skills("skills")]).run()
"""
TOOL = """
from manydoor import Plugin

plugin = Plugin("calc")

@plugin.tool
def add(a: int, b: int) -> int:
    return a + b
"""
HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}


def make_project(root: Path, count: int) -> Path:
    """Each skill has 200 words from a skewed vocabulary; every fifth has a second file."""
    rng = random.Random(count)
    words = [
        "order",
        *("".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(3, 9))) for _ in range(5000)),
    ]
    pool = rng.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=100_000)
    for number in range(count):
        (folder := root / "skills" / f"skill-{number:05}").mkdir(parents=True)
        about = " ".join(rng.choices(pool, k=20)) + (" refunding zeppelins" if number == count // 2 else "")
        body = " ".join(rng.choices(pool, k=180))
        (folder / "SKILL.md").write_text(
            f"---\nname: {folder.name}\ndescription: Use when {about}\n---\n{body}\n"
        )
        if number % 5 == 0:
            (folder / "notes.md").write_text(body)
    (root / "calc.py").write_text(TOOL)
    (root / "manydoor.toml").write_text('load = ["calc.py"]\nskills = ["skills"]\n')
    return root


def whole_list(words, project, count, megabytes):
    """A contender that times launch to the last page of `skills/list`, and notes the server's memory then."""

    def send(server, **message):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline())["result"] if "id" in message else None

    def measure():
        started, pipe = time.perf_counter(), subprocess.PIPE
        with subprocess.Popen(words, cwd=project, stdin=pipe, stdout=pipe) as server:
            send(server, id=0, method="initialize", params=HELLO)
            send(server, method="notifications/initialized")
            pages = [send(server, id=1, method="skills/list", params={})]
            while cursor := pages[-1].get("nextCursor"):
                pages.append(send(server, id=len(pages) + 1, method="skills/list", params={"cursor": cursor}))
            took = (time.perf_counter() - started) * 1000
            megabytes.append(psutil.Process(server.pid).memory_info().rss / 1e6)
            server.kill()
        uris = {skill["uri"] for page in pages for skill in page["skills"]}
        assert {f"skill://skill-{number:05}/SKILL.md" for number in range(count)} <= uris
        return took

    return measure


def beside_a_call(project, contenders):
    def run(words, expect):
        return command([BIN / "manydoor", *words.split()], expect, cwd=project)

    runs = {work: run(*how) for work, how in contenders.items()}
    figures = medians({"call": run("tools call calc_add --a 40 --b 2", "42"), **runs})
    return figures.pop("call"), figures


def run(work: Path):
    projects = {count: make_project(work / str(count), count) for count in (20, 200, 2000, 20_000)}
    ours, theirs = [], []
    took = medians(
        {
            "ours": whole_list([BIN / "manydoor", "serve", "mcp"], projects[20_000], 20_000, ours),
            "sdk": whole_list([sys.executable, "-c", SDK], projects[20_000], 20_000, theirs),
        },
        rounds=3,
    )
    yield Row("Launch and list all of 20,000 skills", took["ours"], "SDK `Skills`", took["sdk"], "ms", 4)
    yield Row("Memory at that point", max(ours[1:]), "SDK `Skills`", min(theirs[1:]), "MB", 2)

    calls = {}
    for count, project in projects.items():
        contenders = {
            "Warm search for a rare word": ("skills search zeppelin refund", f"skill-{count // 2:05}"),
            "Warm search for a word in every skill": ("skills search orders", "skill-"),
        }
        if count <= 2000:
            subprocess.run([BIN / "manydoor", "init"], cwd=project, check=True, capture_output=True)
            contenders["`sync` with nothing to do"] = ("sync", "up to date")
        calls[count], figures = beside_a_call(project, contenders)
        for name, figure in figures.items():
            target = 1 / 3 if "search" in name else None
            yield Row(f"{name}, {count:,} skills", figure, "a plain tool call", calls[count], "ms", target)
