"""Real processes: the shell, and the MCP SDK's verifying client."""

import json
import subprocess
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension

from manydoor.testing import Stage
from tests.core.skills.projects import SHOP
from tests.measuring import SQLITE

RAW = (
    b"\xef\xbb\xbf---\r\nname: refunds\r\ndescription: Use when refunding.\r\n---\r\npassword=hunter2hunter2"
)


@pytest.fixture
def stage(project):
    project.configure(
        '[doors.cli]\nallow = ["shop_*", "project_*"]\n[doors.mcp]\nallow = ["shop_*", "project_*"]'
    )
    project.write("shipped/refunds/SKILL.md", RAW)
    project.write("shipped/refunds/logo.png", b"\x89PNG\0")
    project.skill("skills/stuck", "Use when: stuck")
    return Stage(project.root)


def as_json(stage, *words, status=0):
    done = stage.run("--format", "json", *words)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def test_reading_from_the_shell(stage):
    listed = stage.run("skills", "list")
    assert listed.stdout == "refunds: Use when refunding.\nstuck: Use when: stuck\n"
    assert "skills/stuck/SKILL.md:3" in listed.stderr
    assert [skill["name"] for skill in as_json(stage, "skills", "search", "refunded")["skills"]] == [
        "refunds"
    ]
    for words, data in [(["refunds"], RAW), (["skill://refunds/logo.png"], b"\x89PNG\0")]:
        assert subprocess.run([*stage.command, "skills", "show", *words], capture_output=True).stdout == data
    assert as_json(stage, "skills", "show", "refunds")["text"].encode() == RAW
    assert "Did you mean refunds?" in as_json(stage, "skills", "show", "refund", status=3)["error"]["message"]
    assert len(as_json(stage, "skills", "validate", status=1)["findings"]) == 1
    assert stage.run("skills", "validate", "refunds").returncode == 0


def test_untrusted_skills_are_fenced(stage, project):
    project.write("shop.py", SHOP.format(options='skills="shipped", untrusted=True'))
    for words in (["list"], ["show", "refunds"]):
        before, _, fenced = stage.run("skills", *words).stdout.partition("<untrusted-")
        assert ("refunding" in before, "refunding" in fenced) == (False, True)


def test_init_sync_and_check(stage, project):
    assert "would install .agents/skills/refunds" in stage.run("skills", "install", "--dry-run").stdout
    assert "create .mcp.json" in stage.run("init", "--mcp", "claude").stdout
    assert stage.run("sync", "--check").returncode == 0
    project.skill("shipped/new")
    assert "install .agents/skills/new" in as_json(stage, "sync", "--check", status=1)["changes"]
    assert stage.run("sync").returncode == 0
    project.write(".agents/skills/new/SKILL.md", "Mine.")
    checked = stage.run("sync", "--check")
    assert (checked.returncode, "skills override new" in checked.stdout) == (1, True)
    assert "update .agents/skills/new" in stage.run("skills", "reset", "new").stdout


def test_a_running_server_follows_disable_and_override(stage, project):
    project.skill("skills/other")

    async def main():
        server = StdioServerParameters(
            command=stage.command[0], args=[*stage.command[1:], "serve", "mcp"], env=stage.env
        )
        extension = SkillsClientExtension()
        async with Client(server, extensions=[extension]) as client:
            skills = extension.bind(client)
            assert [skill.name for skill in (await skills.list_skills()).skills] == ["other", "refunds"]
            stage.run("skills", "disable", "other")
            stage.run("skills", "override", "refunds")
            project.skill(".agents/skills/refunds", body="Ours.")
            [skill] = (await skills.list_skills()).skills
            assert (await skills.read_file(skill, "SKILL.md")).text.endswith("Ours.")

    anyio.run(main)


def test_a_tool_call_imports_nothing_for_skills(stage):
    words = [sys.executable, "-X", "importtime", "-m", "manydoor_cli", "tools", "call", "shop_search_orders"]
    done = subprocess.run(words, cwd=stage.project, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "click" in imported
    assert not {
        name for name in imported if name.startswith(("manydoor.skills", "manydoor_cli.agents", *SQLITE))
    }
