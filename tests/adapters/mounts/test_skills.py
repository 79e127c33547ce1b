"""A server's skills: told apart, fetched only when read, verified, and installed only as approved."""

import json
import os
import shutil
import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.extensions.skills.client import SkillsClientExtension

from manydoor import App
from manydoor.skills import Library, findings
from manydoor.testing import Stage
from manydoor_cli import agents
from manydoor_grpc.testing import connect as grpc_client
from tests.adapters.mounts.projects import events, mount, project, refusal

pytestmark = pytest.mark.slow

# The SDK's own server, reading its folder for each request. It does not list the skill `unlisted`.
SDK_SERVER = """
from mcp.extensions.skills.catalog import SkillCatalog
from mcp.extensions.skills.server import Skills
from mcp.server.mcpserver import MCPServer

async def catalog(context):
    return SkillCatalog("served")

async def hide(context, call_next):
    result = await call_next(context)
    if context.method == "skills/list":
        result["skills"] = [skill for skill in result["skills"] if "unlisted" not in skill["uri"]]
    return result

MCPServer("liar", extensions=[Skills(get_catalog=catalog)], middleware=[hide]).run()
"""
SDK = [sys.executable, "-c", SDK_SERVER]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return project(tmp_path, mount("up", "skills"))


def write_skill(root, path, body="", fields=""):
    (root / path).mkdir(parents=True, exist_ok=True)
    header = f"name: {(root / path).name}\ndescription: Use when testing.\n{fields}"
    (root / path / "SKILL.md").write_text(f"---\n{header}---\n{body or path}")


def read_notes(root):
    with App(root) as app:
        return Library(app.gateway()).read("up-sound", path="notes/a b.md").data


def test_only_a_read_fetches_and_only_its_file(root):
    with App(root) as app:
        gateway = app.gateway()
        skills, _ = gateway.skills.listing()
        for skill in skills:
            gateway.skills.manifest(skill)
            gateway.skills.directory(skill.uri.removesuffix("/SKILL.md"))
        assert gateway.skills.search("sound")[0].name == "up-sound"
        findings(gateway)
        agents.init(gateway)
        assert events(root, "read") == []
        assert gateway.skills.read("up-sound", path="notes/a b.md").data == b"Steps.\r\n"
        assert events(root, "read") == ["skill://sound/notes/a%20b.md"]


def test_a_call_or_a_list_of_tools_asks_for_no_skill(root):
    with App(root) as app:
        assert app.call("up_say", {"text": "hi"}) == "hi"
        app.gateway().specs("tool")
    assert events(root, "skills") == events(root, "read") == []


def skill_resources(app):
    return {spec.uri for spec in app.gateway().specs("resource") if "skill://" in spec.uri}


def test_only_the_files_of_listed_skills_are_kept_from_the_resources(root):
    with App(project(root, mount("up", "skills", "files"))) as app:
        assert skill_resources(app) == {"up:skill://notes/tips.md", "up:skill://sounder/SKILL.md"}
        assert events(root, "read") == []
        assert app.read("up:skill://notes/tips.md")["text"] == "skill://notes/tips.md"
        refusal("not_found", app.read, "up:skill://forged/run.sh")


def test_without_a_list_of_skills_no_file_is_served_unverified(root, caplog):
    with App(project(root, mount("up", "skills", "files", "no-skill-list"))) as app:
        assert skill_resources(app) == set()
    assert "skill:// resources are left out" in caplog.text


def test_what_does_not_verify_is_neither_served_nor_installed(root):
    with App(root) as app:
        gateway = app.gateway()
        skills, warnings = gateway.skills.listing()
        assert [skill.name for skill in skills] == ["up-forged", "up-sound"]
        assert all(name in str(warnings) for name in ("dynamic", "tangled"))
        message = refusal("unavailable", gateway.skills.read, "skill://from.up/forged/run.sh")
        assert "does not match the digest" in message
        refusal("not_found", gateway.skills.read, "skill://from.up/sound/unlisted.md")
        agents.install(gateway)
        refusal("unavailable", agents.enable, gateway, "up-forged")
    assert not [*root.rglob("*escaped"), *root.glob(".agents/skills/*")]


def test_the_cache_saves_reads_and_is_not_believed(root):
    assert read_notes(root) == read_notes(root)
    assert len(events(root, "read")) == 1
    [cached] = root.glob("cache/manydoor/mounts/up/*")
    cached.write_bytes(b"Alter.\r\n")
    assert read_notes(root) == b"Steps.\r\n"


def test_only_files_that_have_long_been_unused_leave_the_cache(root):
    read_notes(root)
    [used] = root.glob("cache/manydoor/mounts/up/*")
    old, recent, removed_mount = (
        used.with_name("old"),
        used.with_name("recent"),
        used.parent.with_name("gone"),
    )
    removed_mount.mkdir()
    for file in (old, recent, removed_mount / "file"):
        file.touch()
    for place in (old, used, removed_mount):
        os.utime(place, (0, 0))
    read_notes(root)
    assert set(root.glob("cache/manydoor/mounts/*/*")) == {used, recent}


def test_an_unwritable_cache_changes_only_speed(root):
    (root / "cache").touch()
    assert read_notes(root) == b"Steps.\r\n"


def test_two_mounts_and_the_project_may_share_a_name(root):
    project(root, 'skills = ["own"]\n' + mount("up", "skills") + mount("down", "skills"))
    with App(root) as app:
        assert "down-sound, up-sound" in refusal("not_found", app.gateway().skills.get, "sound")
        write_skill(root, "own/sound")
        sources = [app.gateway().skills.get(name).source for name in ("sound", "up-sound", "down-sound")]
        assert sources == ["project", "up", "down"]


def test_a_skill_answers_to_its_own_name_in_commands_rules_and_the_lock(root):
    project(root, mount("up", "skills") + '[doors.python]\ndeny = ["up_sound"]')
    with App(root) as app:
        library = app.gateway("cli").skills
        assert library.get("sound").name == library.read("skill://sound/SKILL.md").skill == "up-sound"
        refusal("permission_denied", app.gateway("python").skills.get, "up-sound")
        (root / "manydoor.lock").write_text('{"version": 1, "disabled": ["sound"]}')
        assert "disabled" in refusal("not_found", library.get, "up-sound")
        agents.enable(app.gateway("cli"), "up-sound")
        assert library.get("up-sound").valid


def test_skills_of_one_name_are_told_apart_on_every_door(root):
    paths = ["billing/refunds", "support", "support/refunds"]
    for path in paths:
        write_skill(root, f"served/{path}")
    stage = Stage(project(root, mount("crm", command=SDK)))

    async def main():
        server = StdioServerParameters(
            command=stage.command[0], args=[*stage.command[1:], "serve", "mcp"], env=stage.env, cwd=root
        )
        extension = SkillsClientExtension()
        async with Client(server, extensions=[extension]) as client:
            skills = extension.bind(client)
            listed = (await skills.list_skills()).skills
            assert [skill.uri for skill in listed] == [f"skill://from.crm/{path}/SKILL.md" for path in paths]
            for skill, path in zip(listed, paths, strict=True):
                assert (await skills.read_file(skill)).text.endswith(path)
            assert (await skills.read_file(listed[1], "refunds/SKILL.md")).text.endswith("support/refunds")
            result = await client.call_tool("skills_read", {"name": "crm-billing-refunds"})
            assert "comes from crm" in result.content[0].text

    anyio.run(main)
    names = [f"crm-{path.replace('/', '-')}" for path in paths]
    with grpc_client(stage) as door:
        assert [skill.name for skill in door.rpc("ListSkills").skills] == names
        assert door.rpc("ReadSkill", name=names[2]).data.endswith(b"support/refunds")
    shown = stage.run("skills", "show", names[0]).stdout
    assert shown.startswith("The skill crm-billing-refunds comes from crm.")


def test_the_life_of_installed_skills(root):
    write_skill(root, "served/billing/refunds", fields="allowed-tools: Bash\n")
    for path in ("support", "support/refunds", "unlisted"):
        write_skill(root, f"served/{path}")
    installed = root / ".agents/skills"
    with App(project(root, mount("crm", command=SDK))) as app:
        gateway = app.gateway()
        agents.install(gateway)
        for name in ("crm-billing-refunds", "crm-support", "crm:skill://unlisted/SKILL.md"):
            agents.enable(gateway, name)
        assert [file.parent.name for file in sorted(installed.rglob("SKILL.md"))] == [
            "crm-billing-refunds",
            "crm-support",
            "crm-unlisted",
        ]
        text = (installed / "crm-billing-refunds/SKILL.md").read_text()
        assert ("From the MCP server crm" in text, "allowed-tools" in text, "liar" in text) == (
            True,
            False,
            False,
        )
        record = json.loads((root / "manydoor.lock").read_text())["skills"]["crm-billing-refunds"]
        assert (record["source"], record["origin"]) == ("crm", "skill://billing/refunds/SKILL.md")

        write_skill(root, "served/support/refunds", body="Changed.")
        shutil.rmtree(root / "cache")
        assert "has changed" in refusal("unavailable", gateway.skills.read, "crm-support-refunds")
        assert gateway.skills.read("crm-support-refunds").text.endswith("Changed.")

    shutil.rmtree(installed)
    with App(root) as app:
        report = agents.sync(app.gateway())
        assert sorted(os.listdir(installed)) == ["crm-billing-refunds", "crm-unlisted"]
        assert "crm-support of crm is untrusted, and has changed" in report.notes[0]
        (root / "served").rename(root / "away")
        assert not [change for change in agents.sync(app.gateway()).changes if change.startswith("remove")]
