"""The manual's examples run, its links and paths lead somewhere, and its generated pages are current."""

import doctest
import os
import re
import subprocess
import sysconfig
import tomllib
from importlib import import_module

import pytest

from tests.docs import api, reference
from tests.docs.definitions import PUBLIC_MODULES, exports_of
from tests.docs.pages import ROOT, commands, fences, write_file

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in (ROOT / "docs").rglob("*.md"))]
SOURCE_PATH = r"(?:core|adapters|plugins|tests|docs|\.ci)/[\w./-]*"


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


def has_examples(page):
    has_files = any(" title=" in opening for opening, _ in fences(page))
    return has_files and any(commands(*fence) for fence in fences(page))


def anchors(file):
    prose = re.sub(r"(?s)```.*?```", "", file.read_text(encoding="utf-8"))
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if has_examples(page)])
def test_examples(page, tmp_path):
    env = os.environ | {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}
    for fence in fences(page):
        write_file(*fence, tmp_path)
        for command, expected in commands(*fence):
            done = subprocess.run(
                command,
                shell=True,
                cwd=tmp_path,
                env=env,
                input="",
                text=True,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )
            assert doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS), (
                command,
                done.stdout,
            )


@pytest.mark.parametrize("page", PAGES)
def test_links(page):
    prose = re.sub(r"(?s)```.*?```|`[^`]*`", "", read(page))
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / link if link else ROOT / page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page for page in PAGES[1:] if f"({page})" not in read("README.md")] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/contributing.md"])
def test_source_paths_exist(page):
    paths = re.findall(rf"[` ]({SOURCE_PATH})", read(page))
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


@pytest.mark.parametrize("page", ["docs/architecture.md", "docs/contributing.md"])
def test_names_are_in_the_files_said_to_hold_them(page):
    claims = re.findall(rf"`(?:\w+\.)?(\w+)`\s+in\s+`({SOURCE_PATH}\.py)`", read(page))
    assert claims
    assert [(name, path) for name, path in claims if not re.search(rf"\b{name}\b", read(path))] == []


def test_the_layers_shown_are_those_enforced():
    contracts = tomllib.loads(read("pyproject.toml"))["tool"]["importlinter"]["contracts"]
    (enforced,) = [contract["layers"] for contract in contracts if contract.get("containers") == ["manydoor"]]
    table = read("docs/architecture.md").partition("| Layer |")[2].partition("\n\n")[0]
    shown = [re.findall(r"`(\w+)`", row.split("|")[1]) for row in table.splitlines()[2:]]
    assert shown == [layer.split(" | ") for layer in enforced]


def test_the_reference_is_current():
    assert read("docs/reference.md") == reference.page(), "Run `python -m tests.docs.reference`."


def test_the_api_reference_is_current():
    assert read("docs/api.md") == api.page(), "Run `python -m tests.docs.api`."


def test_the_api_reference_has_every_public_name():
    core = ROOT / "core/manydoor"
    public = [f"manydoor.{path.stem}" for path in core.glob("[!_]*") if path.name != "py.typed"]
    assert sorted(PUBLIC_MODULES) == sorted(["manydoor", *public])
    for module in PUBLIC_MODULES:
        shown = [definition.name for _, definition in exports_of(module)]
        assert sorted(shown) == [name for name in dir(import_module(module)) if name[0].isalpha()]


def test_the_api_reference_leaves_out_what_is_internal():
    page = api.page()
    assert "App.call(" in page
    assert "Context.progress(" in page
    assert "catalog: Catalog" not in page
    assert "events: Events" not in page
    assert "`watchers" not in page
