import json
import platform
import subprocess
import sys
from importlib.metadata import version

import pytest

from manydoor import Failure
from tests.plugins.app.live_projects import DJANGO, SECRETS
from tests.plugins.app.projects import Project

# Each name with what its reply must hold. `at` is a mark in the project's code.
CASES = {
    "Member": {"kind": "class", "name": "club.models.Member", "at": "member"},
    "club.Member.name": {"kind": "attribute", "defined_in": "club.models.Named", "at": "name"},
    "Member.title": {"kind": "property", "docstring": "The name in capitals.", "at": "title"},
    "Member.cached": {"kind": "method", "signature": "cached(cls, size: int=2) -> str", "at": "cached"},
    "Member.save": {"defined_in": "django.db.models.base.Model"},
    "Member.objects.filter": {"name": "django.db.models.query.QuerySet.filter"},
    "Group.member_set": {"name": "club.models.Member.group"},
    "Group": {"at": "group"},
    "auth.Group": {"name": "django.contrib.auth.models.Group"},
    "django.conf.settings.SIZE": {"type": "int", "at": "size"},
    "django.conf.settings.APPEND_SLASH": {"name": "django.conf.global_settings.APPEND_SLASH"},
    "club.__main__.main": {"kind": "function", "at": "main"},
    "club.unimported.Both.greet": {"defined_in": "club.unimported.Right", "at": "greet"},
    "club.unimported.Both.as_view": {"defined_in": "django.views.generic.base.View"},
    "club.unimported.Base": {"name": "club.bases.Base", "members": ["greet"]},
    "club.tasks.tidy": {"at": "sweep"},
    "celery.shared_task": {"name": "celery.app.shared_task", "distribution": f"celery {version('celery')}"},
    "os.path.join": {"signature": "join(a, *p)", "distribution": f"Python {platform.python_version()}"},
    "this": {"kind": "module"},
    "len": {"kind": "function", "signature": "len(obj, /)", "line": None},
    "dict.get": {"kind": "method", "defined_in": "builtins.dict"},
    "collections.OrderedDict.move_to_end": {"signature": "move_to_end(self, /, key, last=True)"},
    "json.JSONDecodeError": {"signature": "JSONDecodeError(msg, doc, pos)"},
    "Room": {"missing": "Room"},
    "club.nothing.x": {"missing": "nothing", "owner": "club"},
}
# One boot serves the whole table.
LOOK_UP_ALL = """
import json, sys
from manydoor_app.actions import boot
from manydoor_app.actions.sources import look_up
booted = boot({"root": ".", "target": "club.settings", "path": [], "dotenv": [], "unset": []})
print(json.dumps({name: look_up(booted, name) for name in sys.argv[1:]}))
"""


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("club"), DJANGO)


@pytest.fixture(scope="module")
def replies(club):
    return json.loads(subprocess.check_output([sys.executable, "-c", LOOK_UP_ALL, *CASES], cwd=club.root))


@pytest.mark.parametrize("name", CASES)
def test_a_name_is_found_without_running_its_module(club, replies, name):
    reply, expected = replies[name], dict(CASES[name])
    if mark := expected.pop("at", None):
        assert f"{reply['file']}:{reply['line']}" == club.at(mark)
    assert {key: reply.get(key) for key in expected} == expected
    assert not (club.root / "ran").exists()


@pytest.mark.parametrize("name", ["django.conf.settings.DATABASES", "club.production:MAPS_KEY"])
def test_a_secret_setting_has_its_line_but_not_its_value(club, name):
    reply = club.call("source", name=name)
    assert "[redacted]" in reply["code"]
    assert [secret for secret in SECRETS if secret in json.dumps(reply)] == []


def test_code_that_only_handles_a_secret_is_shown_whole(club):
    assert club.call("source", name="club.production.check")["code"].endswith('headers["Authorization"]')


@pytest.mark.parametrize(
    ("name", "message"),
    [("Member.titel", "Member has no 'titel'. Did you mean title"), ("a..b", "not a dotted name")],
)
def test_a_wrong_name(club, name, message):
    with pytest.raises(Failure, match=message):
        club.call("source", name=name)
