import json
import os
import re
import shlex
import subprocess
import sys
import venv
from pathlib import Path
from unittest import mock

import pytest
from dotenv import load_dotenv
from hypothesis import given, settings
from hypothesis import strategies as st

import manydoor_env
from manydoor import App, Failure
from manydoor_env import poetry
from manydoor_env.declared import logical_lines


@pytest.fixture(autouse=True)
def no_active_environment(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_PROJECT_ENVIRONMENT"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def project(tmp_path):
    """A project whose environment has neither manydoor nor packaging."""
    venv.create(tmp_path / ".venv", symlinks=sys.platform != "win32")
    site = next((tmp_path / ".venv").rglob("site-packages"))
    for name, version in {"Flask": "3.0.1", "old_lib": "1.0", "mine": "0.1"}.items():
        (folder := site / f"{name}-{version}.dist-info").mkdir()
        (folder / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
    (folder / "direct_url.json").write_text('{"url": "file:///src/my%20lib", "dir_info": {"editable": true}}')
    return tmp_path


def call(root, tool, files=None, **arguments):
    for name, text in (files or {}).items():
        (root / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    with App(project=root) as app:
        return app.call(tool, arguments)


def unmet(report):
    return [(row["package"], row["problem"], row["declared_in"]) for row in report["problems"]]


def test_the_projects_own_environment_wins_over_an_active_one(project, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    info = call(project, "env_info", {"pyproject.toml": '[project]\nrequires-python = "<3"'})
    assert Path(info["virtual_environment"]).samefile(project / ".venv")
    assert info["chosen_because"] == "the project has .venv/"
    assert "requires Python <3" in info["problems"][0]


def test_a_setting_that_names_no_interpreter_is_an_error_not_a_fallback(project):
    with pytest.raises(Failure, match=r"nowhere.*`python` setting"):
        call(project, "env_info", {"manydoor.toml": '[plugins.env]\npython = "nowhere/python"'})


def test_pyproject(project):
    pyproject = """
        [project]
        dependencies = ["flask[async]>=3", "Old.Lib>=2", "packaging", "futures; python_version < '3'"]
        optional-dependencies.docs = ["sphinx"]
        [dependency-groups]
        dev = ["mine", {include-group = "other"}]
        [tool.poetry.group.old.dependencies]
        mine = [{version = "^0.2", python = "^3.8"}, {version = "9", python = "~2.7"}]
    """
    report = call(project, "env_packages", {"pyproject.toml": pyproject})
    assert unmet(report) == [
        ("old-lib", "wrong version", "pyproject.toml"),
        ("packaging", "missing", "pyproject.toml"),
        ("mine", "wrong version", "pyproject.toml (old)"),
    ]
    assert report["optional_missing"] == ["docs needs sphinx"]
    assert report["editable"] == ["mine 0.1 from /src/my lib"]
    assert report["packages"] == ["flask 3.0.1"]
    assert call(project, "env_packages", name="OLD")["packages"] == ["old-lib 1.0"]


@pytest.mark.parametrize("save", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_requirements_files(project, save):
    files = {
        "requirements.txt": "flask==3.0.1 \\\n  --hash=sha256:ab  # pinned\n\n"
        "-r more.in\n--no-index\n-e .\n./vendor\n",
        "more.in": "-r requirements.txt\n-e git+https://example.com/x.git#egg=gone\nold-lib>1\n",
        "requirements-dev.txt": "-r requirements.txt\npytest\n",
    }
    report = call(project, "env_packages", {name: save(text) for name, text in files.items()})
    assert unmet(report) == [("gone", "missing", "more.in:2"), ("old-lib", "wrong version", "more.in:3")]
    assert report["optional_missing"] == ["requirements-dev.txt needs pytest"]
    assert report["unchecked"] == ["requirements.txt:7: no package name and version in './vendor'"]


def test_utf16_is_named_as_the_cause(project):
    with pytest.raises(Failure, match="Save it as UTF-8"):
        call(project, "env_packages", {"requirements.txt": "flask\n".encode("utf-16")})


@pytest.mark.parametrize(
    ("constraint", "expected"),
    {
        "^1.2.3": ">=1.2.3,<2",
        "^0.2.3": ">=0.2.3,<0.3",
        "^0.0": ">=0.0,<0.1",
        "~1.2.3": ">=1.2.3,<1.3",
        "~1": ">=1,<2",
        "1.2.*": "==1.2.*",
        ">= 1.2, < 1.5": ">=1.2,<1.5",
        "*": "",
    }.items(),
)
def test_poetry_constraints(constraint, expected):
    assert poetry.specifier(constraint) == expected


@settings(derandomize=True, max_examples=50, deadline=None)
@given(
    st.lists(
        st.tuples(st.text("ab=1.", min_size=1), st.integers(0, 5), st.sampled_from(["", " # x \\", "\n"]))
    )
)
def test_continuations_and_comments_do_not_change_a_line(rows):
    text = "".join(f"{line[:cut]}\\\n{line[cut:]}{after}\n" for line, cut, after in rows)
    assert [line for _, line in logical_lines(text)] == [line for line, _, _ in rows]


def test_dotenv_names_keys_and_never_values(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_PORT", "value-3")
    files = {
        ".env.example": "SECRET_KEY=\nS3_BUCKET=\nDB_PASSWORD=\nAPI_KEY=x\nSHOP_PORT=\n",
        ".env": "\ufeffexport API_KEY=value-1\r\nDB_PASSWORD=\r\n\r\nSHOP_PORT=value-2\r\nvalue4\r\n"
        "PEM=-----BEGIN X-----\r\nvalue5=\r\n-----END X-----\r\n",
        ".env.local": "API_KEY=value-6",
    }
    report = call(tmp_path, "env_dotenv", files)
    assert report == {
        "missing": ["S3_BUCKET", "SECRET_KEY"],
        "empty": ["DB_PASSWORD"],
        "shadowed": [
            {"name": "API_KEY", "defined_in": ".env:1", "shadowed_by": ".env.local:1"},
            {"name": "SHOP_PORT", "defined_in": ".env:4", "shadowed_by": "the process environment"},
        ],
        "unreadable_lines": [".env:5", ".env:7", ".env:8"],
        "set": ["API_KEY", "PEM", "SHOP_PORT"],
        "not_in_example": ["PEM"],
        "files": [".env", ".env.local"],
        "example": ".env.example",
    }
    assert "value" not in json.dumps(report)


@pytest.mark.parametrize("other", ["S3_BUCKET", "OAUTH2_B2C_ID", "SESSION_COOKIE", "s3_bucket"])
def test_two_names_are_not_taken_for_a_name_and_its_value(tmp_path, other):
    report = call(tmp_path, "env_dotenv", {".env": f"AUTHORIZATION=a\n{other}=b\n"})
    assert report["set"] == ["AUTHORIZATION", other]


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("API=${NOPE}", "empty"),
        ('API="${NOPE} ${NOPE:-}"', "empty"),
        ("API='${NOPE}'", "empty"),
        ("API=${API}", "empty"),
        ("API=${LATER}\nLATER=x", "empty"),
        ("A=${NOPE}\nB=${A}\nAPI=${B:-x}", "empty"),
        ("SHOP_BLANK=x\nAPI=${SHOP_BLANK}", "empty"),
        ("API=${NOPE:-x}", "set"),
        ("API=$NOPE", "set"),
        ("API=${SHOP_HOST}", "set"),
        ("A=x\nB=${A}\nA=\nAPI=${B}", "set"),
    ],
)
def test_a_value_counts_as_what_it_loads_as(tmp_path, text, state):
    with mock.patch.dict(os.environ, SHOP_HOST="db", SHOP_BLANK=""):
        assert "API" in call(tmp_path, "env_dotenv", {".env": text})[state]
        load_dotenv(tmp_path / ".env")
        assert bool(os.environ["API"].strip()) == (state == "set")


def test_definitions_are_compared_as_they_load_across_files(tmp_path):
    files = {".env": "A=1\nSAME=${A}\nOTHER=${A}", ".env.local": "SAME=1\nA=2\nOTHER=${A}"}
    assert [row["name"] for row in call(tmp_path, "env_dotenv", files)["shadowed"]] == ["A", "OTHER"]


def test_a_value_that_doubles_on_each_line_is_refused(tmp_path):
    with pytest.raises(Failure, match=r"\.env:19 expands past"):
        call(tmp_path, "env_dotenv", {".env": "A=x\n" + "A=${A}${A}\n" * 60})


def test_every_command_in_the_skill_runs(project):
    skill = Path(manydoor_env.__file__).parent / "skills/env-triage/SKILL.md"
    commands = re.findall(r"^ +manydoor (.*)", skill.read_text(), re.MULTILINE)
    assert commands
    for command in commands:
        program = Path(sys.executable).with_name("manydoor")
        done = subprocess.run([program, *shlex.split(command)], cwd=project, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "project = 1",
        '[project]\ndependencies = "flask"',
        "[project]\nrequires-python = 3.11",
        "[tool.poetry.dependencies]\nflask = 3",
        "[tool.poetry.dependencies]\npython = 3.11",
        "[project",
    ],
)
def test_a_malformed_pyproject_is_named_and_spares_info(project, text):
    with pytest.raises(Failure, match=r"^pyproject\.toml (has a value|is not valid)") as caught:
        call(project, "env_packages", {"pyproject.toml": text})
    assert call(project, "env_info")["problems"] == [caught.value.message]


def test_a_marker_that_cannot_be_evaluated_spares_the_other_lines(project):
    report = call(project, "env_packages", {"requirements.txt": 'a; os_name ~= "x"\nb\nc; "x" in extras'})
    assert unmet(report) == [("b", "missing", "requirements.txt:2")]
    assert sorted(line.partition(" ")[0] for line in report["unchecked"]) == [
        f"requirements.txt:{n}:" for n in (1, 3)
    ]
