"""docs/debugging.md and the skills, performed as they are written."""

import re
import shlex
from pathlib import Path

import pytest

from manydoor.testing import Stage, connect
from manydoor_profiler.tools import plugin
from tests.plugins.webapps.servers import BOOKS, make_project, planted, serve

pytestmark = pytest.mark.slow

PAGE = Path(__file__).parents[3] / "docs/debugging.md"


def commands_in(file):
    """Return the words after `manydoor` of each command in a Markdown file's `sh` fences."""
    fences = re.findall(r"```sh\n(.*?)```", file.read_text(), re.DOTALL)
    commands = [shlex.split(line) for fence in fences for line in fence.splitlines()]
    assert all(words[:3] == ["manydoor", "tools", "call"] for words in commands)
    return [words[1:] for words in commands]


def find(door):
    """Make the calls of the page's steps 2 and 3, and return the two reports."""
    reports, id = [], None
    for _, _, tool, *flags in commands_in(PAGE)[:4]:
        values = (
            id if word == "PROFILE_ID" else int(word) if word.isdigit() else word for word in flags[1::2]
        )
        answer = door.request("tool", tool, dict(zip((flag[2:] for flag in flags[::2]), values, strict=True)))
        assert answer.untrusted
        if tool == "profiler_list":
            id = answer.value["profiles"][0]["id"]
        else:
            reports.append(answer.value)
    assert door.read(f"profiler://profile/{id}") == reports[-1]
    return reports


def find_through_each_door(root):
    for name in ("cli", "mcp", "grpc"):
        with connect(name, Stage(root)) as door:
            yield find(door)


@pytest.mark.parametrize("server", ["django-runserver", "flask-gunicorn", "fastapi-uvicorn"])
def test_two_calls_name_the_line_through_each_door_even_with_broken_settings(server, tmp_path):
    root = make_project(server.partition("-")[0], tmp_path)
    with serve(server, root) as shop:
        assert [shop.request(path).status for path in ("/books", "/price")] == [200, 500]
        answers = list(find_through_each_door(root))
    (settings,) = root.rglob("settings.py")
    settings.write_text("DEBUG = = True\n")
    with pytest.raises(AssertionError, match="SyntaxError"), serve(server, root):
        pass
    answers += find_through_each_door(root)

    failing, slow = answers[0]
    assert failing["findings"]["exception"]["at"] == planted(root, "500")
    (repeated,) = slow["findings"]["repeated_queries"]
    assert (repeated["site"], repeated["count"]) == (planted(root, "n+1"), BOOKS)
    assert answers == [[failing, slow]] * 6


def test_every_command_of_the_skills_and_the_page_runs(tmp_path):
    stage = Stage(make_project("django", tmp_path))
    (tmp_path / "app.log").write_text("2027-01-01 10:00:00,000 ERROR shop: Payment failed\n")
    with serve("django-gunicorn", tmp_path) as shop:
        slow = shop.request("/books").profile
        shop.request("/books", headers={"Fixed": "yes"})
        failing = shop.request("/price").profile
    files = [PAGE, *plugin.skills.rglob("*.md")]
    assert all(map(commands_in, files))
    printed = {}
    for words in {tuple(words) for file in files for words in commands_in(file)}:
        id = failing if "exception" in words else slow
        done = stage.run(*(id if word == "PROFILE_ID" else word for word in words))
        assert done.returncode == 0, (words, done.stderr)
        printed[" ".join(words[2:])] = done.stdout
    verdict = re.search(r"`(No longer repeated .*?)`", PAGE.read_text())[1]
    assert verdict in printed["profiler_compare --before PROFILE_ID"]
    for place in ("500", "n+1"):
        assert planted(tmp_path, place) in PAGE.read_text()
