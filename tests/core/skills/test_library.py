import hashlib
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp.extensions.skills import types
from mcp.extensions.skills.client import verify_file

from manydoor import App, Caller, Failure, Plugin
from manydoor.doors import Unknown
from tests.core.skills.projects import Project, skill_text


def names(library, caller=Caller()):  # noqa: B008
    return [skill.name for skill in library.listing(caller)[0]]


def assert_verifies(library, name, caller=Caller()):  # noqa: B008
    skill = library.get(name, caller)
    files = library.manifest(skill)
    entry = types.Skill(
        uri=skill.uri, frontmatter=skill.frontmatter, resources=[file._asdict() for file in files]
    )
    for file in files:
        verify_file(entry, file.uri, library.read(file.uri, caller).data)
    assert skill.valid
    return [file.path for file in files]


def test_a_setting_names_one_skill_or_a_folder_of_them_at_any_depth(project):
    for folder in ("skills/a", "skills/team/b", "lone/c", "shipped/d", "skills/a/inner", "skills/.hidden"):
        project.skill(folder)
    project.configure(skills='["skills", "lone/c/", "skills/a"]')
    skills, warnings = project.library().listing()
    assert [f"{skill.source}_{skill.name}" for skill in skills] == [
        "project_a",
        "project_b",
        "project_c",
        "shop_d",
    ]
    assert [".hidden" in warning for warning in warnings] == [True]


def test_bytes_and_digests_stay_exact_through_edits(project):
    raw = b"\xef\xbb\xbf---\r\nname: a\r\ndescription: Use when password=hunter2hunter2\r\n---\r\nBody\r\n"
    project.write("skills/a/SKILL.md", raw)
    project.write("skills/a/odd dir/100% é#?.bin", b"\0\xff")
    note = project.write("skills/a/note.txt", "one")
    library = project.library()
    assert assert_verifies(library, "a") == ["SKILL.md", "note.txt", "odd dir/100% é#?.bin"]
    assert library.read("a").text.encode() == raw
    binary = library.read("a", path="./odd dir/100% é#?.bin")
    assert (binary.data, binary.text) == (b"\0\xff", None)
    was = note.stat()
    note.write_text("two")
    os.utime(note, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert library.manifest(library.get("a"))[1].digest == f"sha256:{hashlib.sha256(b'two').hexdigest()}"


def test_a_library_sees_skills_come_and_go(project):
    (project.root / "skills/late").mkdir()
    library = project.library()
    assert names(library) == ["shop-tools"]
    project.skill("skills/late")
    project.skill("shipped/new")
    assert names(library) == ["late", "new"]
    shutil.rmtree(project.root / "skills/late")
    assert names(library) == ["new"]


@pytest.mark.parametrize(
    "path",
    [
        "../../secret",
        "out",
        "outside/secret",
        ".env",
        "hidden",
        "sub/.git/x",
        "sub/__pycache__/x",
        "sub",
        "a\0b",
    ],
)
def test_nothing_outside_or_hidden_is_served(project, path):
    folder, secret = project.skill("skills/a").parent, project.write("secret", "no")
    for hidden in (".env", "sub/.git/x", "sub/__pycache__/x"):
        project.write(f"skills/a/{hidden}", "no")
    for link, target in {
        "out": secret,
        "outside": project.root,
        "hidden": ".env",
        "alias": "SKILL.md",
    }.items():
        (folder / link).symlink_to(target)
    library = project.library()
    assert assert_verifies(library, "a") == ["SKILL.md", "alias"]
    encoded = "".join(f"%{byte:02x}" for byte in path.encode())
    for skill, file in [
        ("a", path),
        ("a", str(secret)),
        (f"skill://a/{path}", None),
        (f"skill://a/{encoded}", None),
    ]:
        with pytest.raises(Unknown):
            library.read(skill, path=file)


def test_a_skill_md_that_links_out_is_skipped(project):
    (project.root / "skills/a").mkdir()
    (project.root / "skills/a/SKILL.md").symlink_to(project.skill("elsewhere/a"))
    skills, warnings = project.library().listing()
    assert [skill.name for skill in skills] == ["shop-tools"]
    assert "link out of its folder" in warnings[0]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        (skill_text("a", "Use when: stuck"), "skills/a/SKILL.md:3: not valid YAML"),
        (skill_text("a", "x" * 1068), "skills/a/SKILL.md:3: description has 1068"),
        (skill_text("other"), "skills/a/SKILL.md:2: the name 'other' is unlike"),
        (skill_text("a", "Use.\nmetadata:\n  version: 1.0"), "skills/a/SKILL.md:4: metadata"),
    ],
    ids=["colon", "long", "name", "metadata"],
)
def test_an_invalid_skill_is_only_kept_off_the_wire(project, caplog, text, warning):
    project.write("skills/a/SKILL.md", text)
    project.skill("shipped/b")
    library = project.library()
    for _ in range(2):
        assert [skill.name for skill in library.page(valid_only=True).skills] == ["b"]
    assert [message.startswith(warning) for message in caplog.messages] == [True]
    assert library.read("a").text == text
    assert names(library) == ["a", "b"]


def test_a_skill_answers_to_its_declared_name_too(project):
    project.write("skills/template/SKILL.md", skill_text("template-skill"))
    assert project.library().get("template-skill").name == "template"


def test_misses_give_hints(project):
    project.skill("skills/triage")
    project.write("skills/triage/references/steps.md", "")
    project.write("skills/bare/SKILL.md", "---\nname: bare\n---\n")
    library = project.library()
    for attempt, hint in [
        (lambda: library.get("triag"), "Did you mean triage?"),
        (lambda: library.get("skill://triage"), "skill://triage/SKILL.md"),
        (lambda: library.get("bare"), "add a `description:`"),
        (lambda: library.read("triage", path="references/step.md"), "references/steps.md"),
        (lambda: library.directory("skill://triage/SKILL.md"), "not a folder"),
        (lambda: library.directory("skill://triage/"), "Nothing is served"),
    ]:
        with pytest.raises(Unknown) as raised:
            attempt()
        assert hint in raised.value.message


def test_directories_list_direct_children(project):
    project.skill("skills/a")
    project.write("skills/a/x/y/z.json", "{}")
    library = project.library()
    assert [child.name for child in library.directory("skill://a")] == ["SKILL.md", "x"]
    assert library.directory("skill://a/x") == [("y", "skill://a/x/y", "inode/directory")]
    assert library.directory("skill://a/x/y") == [("z.json", "skill://a/x/y/z.json", "application/json")]


def test_a_file_past_the_limit_is_refused(project):
    project.configure("[limits]\nmessage_bytes = 100")
    project.skill("skills/a")
    project.write("skills/a/fits", "x" * 100)
    project.write("skills/a/big", "x" * 101)
    assert len(project.library().read("a", path="fits").data) == 100
    with pytest.raises(Failure) as raised:
        project.library().read("a", path="big")
    assert raised.value.code == "too_large"


def test_pages_survive_changes_between_them(project):
    for number in range(450):
        project.skill(f"shipped/s{number:03}")
    library = project.library()
    page = library.page()
    seen = [skill.name for skill in page.skills]
    assert len(seen) == 200
    shutil.rmtree(project.root / "shipped" / seen[-1])
    while page.next_cursor:
        page = library.page(cursor=page.next_cursor)
        seen += [skill.name for skill in page.skills]
    assert seen == [f"s{number:03}" for number in range(450)]
    for cursor in ("nonsense", "é", "MQ=="):
        with pytest.raises(Failure, match="cursor"):
            library.page(cursor=cursor)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: library.search("s007")[0].name, range(8))) == {"s007"}


def test_a_clash_is_reported_and_the_project_keeps_the_name(project):
    project.skill("skills/a")
    project.skill("shipped/a")
    skills, [warning] = project.library().listing()
    assert [(skill.name, skill.source) for skill in skills] == [("a", "project"), ("shop-a", "shop")]
    assert warning.startswith("a of shop")
    assert "is offered as shop-a: project" in warning


def test_untrusted_skills_are_marked_and_displace_none(project):
    for folder in ("remote/a", "remote/b", "shipped/a"):
        project.skill(folder)
    remote = Plugin("away", skills=project.root / "remote", untrusted=True)
    library = App(project.root, plugins=[remote], installed=False).gateway().skills
    assert (library.get("a").source, library.read("a").untrusted, library.read("b").untrusted) == (
        "shop",
        False,
        True,
    )


def test_policy_hides_and_refuses(project):
    project.configure('[doors.cli]\ndeny = ["project_a"]')
    for folder in ("skills/a", "skills/b", "shipped/c"):
        project.skill(folder)
    library, narrow = project.library(), Caller("bot", ("shop_*",))
    assert names(library) == [skill.name for skill in library.search("testing")] == ["b", "c"]
    assert [skill.name for skill in library.page(narrow).skills] == ["c"]
    assert [skill.name for skill in library.search("testing", narrow, limit=1)] == ["c"]
    for attempt in (
        lambda: library.read("skill://a/SKILL.md"),
        lambda: library.directory("skill://b", narrow),
    ):
        with pytest.raises(Failure) as raised:
            attempt()
        assert raised.value.code == "permission_denied"
    assert names(project.library("python")) == ["a", "b", "c"]


def test_a_generated_skill_shows_only_usable_tools(tmp_path):
    project = Project(tmp_path, "[doors.cli]\nread_only = true", options="")
    open_door, read_only = project.library("python"), project.library()
    assert assert_verifies(read_only, "shop-tools") == ["SKILL.md"]
    assert "shop_search_orders(limit: int = 20" in read_only.read("shop-tools").text
    assert "Use when" in read_only.get("shop-tools").description
    assert "purge" not in read_only.read("shop-tools").text
    assert [len(door.search("forget")) for door in (open_door, read_only, open_door)] == [1, 0, 1]


@pytest.mark.parametrize("name", ["a--b-", "x" * 57 + "-yz"])
def test_a_generated_skill_is_valid_whatever_the_plugin_says(tmp_path, name):
    plugin = Plugin(name, instructions='Say: "x"\n---\n\x85\u2028\ufeff\x7f 😀 \\' * 200)
    library = App(tmp_path, plugins=[plugin], installed=False).gateway().skills
    assert assert_verifies(library, names(library)[0]) == ["SKILL.md"]
