"""Tags, icons and the open-world hint: what an author may give, and what a spec then holds."""

import json
from base64 import b64encode
from enum import StrEnum
from pathlib import Path

import mcp_types
import pytest

from manydoor import App, DefinitionError, Plugin, Spec
from manydoor._catalog.cache import read_plugin_info
from tests.doors.projects import copy_project

URL = "https://shop.example/a.png"


class Team(StrEnum):
    SALES = "sales"


def declared(folder=None, **options):
    plugin = Plugin("shop")
    plugin.folder = folder or plugin.folder
    plugin.tool(name="t", **options)(lambda: None)
    return plugin.declarations["tool", "shop_t"].spec


@pytest.mark.parametrize(
    ("given", "held"),
    [
        ({"b", "a"}, ("a", "b")),
        (["b", "a", "b"], ("a", "b")),
        ("billing", ("billing",)),
        (iter([Team.SALES, "Pet store"]), ("Pet store", "sales")),
        ([], ()),
        (None, ()),
    ],
)
def test_tags_are_held_sorted(given, held):
    tags = declared(tags=given).tags
    assert tags == held
    assert all(type(tag) is str for tag in tags)


@pytest.mark.parametrize(
    ("given", "held"),
    [
        (URL, {"src": URL}),
        (["data:image/png;base64,AA=="], {"src": "data:image/png;base64,AA=="}),
        (
            [{"sizes": "16x16 any", "mimeType": "image/png", "src": URL}],
            {"src": URL, "mime_type": "image/png", "sizes": ["16x16", "any"]},
        ),
        ([mcp_types.Icon(src=URL, theme="dark")], {"src": URL, "theme": "dark"}),
    ],
)
def test_an_icon_may_be_given_in_several_forms(given, held):
    assert declared(icons=given).icons == (held,)


@pytest.mark.parametrize("given", ["art/A.PNG", [Path("art/A.PNG")], [{"src": "art/A.PNG"}]])
def test_an_icon_in_a_file_becomes_a_data_uri(tmp_path, given):
    (tmp_path / "art").mkdir()
    (tmp_path / "art/A.PNG").write_bytes(data := bytes(range(256)))
    source = f"data:image/png;base64,{b64encode(data).decode()}"
    assert declared(tmp_path, icons=given).icons == ({"src": source, "mime_type": "image/png"},)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"tags": ["a*"]}, "is no tag"),
        ({"tags": [""]}, "is no tag"),
        ({"tags": ["a\nb"]}, "is no tag"),
        ({"tags": ["a" * 65]}, "is no tag"),
        ({"tags": 3}, "is no tag"),
        ({"open_world": "yes"}, "True or False"),
        ({"icons": ["javascript:go()"]}, "must start with https://"),
        ({"icons": ["file:///a.png"]}, "must start with https://"),
        ({"icons": ["data:text/html,<p>"]}, "must start with https://"),
        ({"icons": ["absent.png"]}, "absent.png cannot be read"),
        ({"icons": ["notes.txt"]}, "or end in one of .png"),
        ({"icons": ["large.png"]}, "over 64 KiB"),
        ({"icons": [3]}, "a URL, a path"),
        ({"icons": [{"src": URL, "size": 3}]}, "drop size"),
        ({"icons": [{"src": URL, "sizes": [48]}]}, "48x48"),
        ({"icons": [{"src": URL, "theme": "blue"}]}, '"light" or "dark"'),
    ],
)
def test_a_wrong_label_is_refused_with_advice(tmp_path, options, advice):
    (tmp_path / "large.png").write_bytes(bytes(64 * 1024 + 1))
    with pytest.raises(DefinitionError, match="Plugin 'shop', <lambda>: ") as caught:
        declared(tmp_path, **options)
    assert advice in str(caught.value)


def test_a_spec_from_outside_cannot_have_a_file_read_as_its_icon(tmp_path):
    (file := tmp_path / "private.png").touch()
    with pytest.raises(DefinitionError, match="must start with https://"):
        Plugin("shop").add(Spec("tool", "t", icons=[{"src": str(file)}]), None)


def test_a_cached_spec_equals_the_live_one(tmp_path):
    with App(copy_project(tmp_path, 'load = ["shown.py"]')) as app:
        [live] = [info for info in app.catalog.live_plugins(lambda name: False) if info.name == "shown"]
    assert len(live.specs) == 5
    assert read_plugin_info(json.loads(json.dumps(live))) == live
