"""Nothing that a server says is dropped in silence, and nothing comes twice."""

import json
import sys
from base64 import b64encode, urlsafe_b64encode

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor import App
from manydoor.doors import fence
from tests.adapters.mounts.projects import mount, project, refusal

IMAGE = {"type": "image", "data": "AAE=", "mimeType": "image/gif"}
SDK_SERVER = """
from typing import Any
from mcp.server.mcpserver import MCPServer
from pydantic import BaseModel

server = MCPServer("sdk", log_level="ERROR")
tool = server.tool(annotations={"readOnlyHint": True})

class Point(BaseModel):
    x: int

@tool
def one() -> int: return 1
@tool
def nothing() -> None: return None
@tool
def point() -> Point: return Point(x=1)
@tool
def points() -> list[Point]: return [Point(x=1), Point(x=2)]
@tool
def table() -> dict[str, int]: return {"result": 1}
@tool
def items(of: list[Any]) -> list[Any]: return of

server.run()
"""


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    folder = project(
        tmp_path_factory.mktemp("project"), mount() + mount("sdk", command=[sys.executable, "s.py"])
    )
    (folder / "s.py").write_text(SDK_SERVER)
    with App(folder) as app:
        yield app


def text(words, **more):
    return {"type": "text", "text": words, **more}


def result(blocks, structure=None, **more):
    return {"content": blocks, **more} | ({} if structure is None else {"structuredContent": structure})


def halves(app, tool, arguments):
    """The value, and the text or data of each block beside it."""
    reply = app.wait(app.gateway().request("tool", tool, arguments))
    return reply.value, [block.get("text") or block["data"] for block in reply.content]


@pytest.mark.parametrize(
    ("blocks", "structure", "beside"),
    [
        ([text("Frozen on Fridays.")], {"file": "notes.md"}, ["Frozen on Fridays."]),
        ([IMAGE], {"width": 6}, ["AAE="]),
        ([text('{\n  "b": 2, "a": 1}'), text("Stale.")], {"a": 1, "b": 2}, ["Stale."]),
        ([text("The file.")], {"content": "The file."}, []),
        ([text("[1, 2]")], {"entities": [1, 2]}, []),
        ([text("1"), text("2")], {"entities": [1, 2]}, []),
        ([text("1"), text("3")], {"result": [1, 2]}, ["1", "3"]),
        ([text("Deleted.")], {"success": True, "message": "Deleted."}, []),
        ([text('{"a": 1}')], {"a": 1, "b": 2}, ['{"a": 1}']),
        ([text("2")], {"a": 1, "b": 2}, ["2"]),
        ([text('{"result": 1}')], {"result": 1}, []),
    ],
)
@pytest.mark.parametrize("tool", ["up_answer", "up_sized"])
def test_both_halves_arrive_unless_one_repeats_the_other(app, tool, blocks, structure, beside):
    assert halves(app, tool, result(blocks, structure)) == (structure, beside)


def test_a_result_may_lack_its_content(app):
    assert app.call("up_answer", {"structuredContent": {"a": 1}}) == {"a": 1}


def test_a_schema_with_no_data_is_an_error_that_keeps_the_text(app):
    message = refusal("failed", app.call, "up_sized", result([text("Six wide.")]))
    assert "The call ran" in message
    assert ">\nSix wide.\n</untrusted-" in message


@pytest.mark.parametrize(
    ("name", "value", "kind"),
    [
        ("one", 1, "integer"),
        ("nothing", None, "null"),
        ("point", {"x": 1}, "object"),
        ("points", [{"x": 1}, {"x": 2}], "array"),
        ("table", {"result": 1}, "object"),
    ],
)
def test_an_sdk_tool_gives_what_its_function_returned(app, name, value, kind):
    assert halves(app, f"sdk_{name}", {}) == (value, [])
    assert app.gateway().spec("tool", f"sdk_{name}").output_schema["type"] == kind


LEAVES = st.none() | st.booleans() | st.integers() | st.text('a1"[ ', max_size=3)
VALUES = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("result"), inner),
    max_leaves=6,
)


@settings(max_examples=40)
@given(st.lists(VALUES, max_size=3))
def test_any_list_from_the_sdk_comes_once(app, values):
    assert halves(app, "sdk_items", {"of": values}) == (values, [])


def test_a_key_beside_the_wrapper_is_kept(app):
    assert halves(app, "up_wrapped", result([], {"result": 1, "stale": True})) == (1, ['{"stale": true}'])


def test_another_manydoors_marks_come_off(app):
    marks = {"_meta": {"manydoor/untrusted": True, "manydoor/redacted": 1}}
    count = text("(1 secret redacted)")
    noticed = result(
        [text(fence('{"n":1}')), text(fence("More.")), count], {"_notice": "Mind.", "n": 1}, **marks
    )
    assert halves(app, "up_noticed", noticed) == ({"n": 1}, ["More."])
    assert list(app.gateway().spec("tool", "up_noticed").output_schema["properties"]) == ["n"]

    own = {"_notice": "Its own."}
    wrapped = result([text(fence(json.dumps(own))), count], {"_notice": "Mind.", "result": own}, **marks)
    assert halves(app, "up_answer", wrapped) == (own, [])
    assert halves(app, "up_answer", result([count], own)) == (own, [count["text"]])  # Not from a Manydoor.


def test_a_block_that_cannot_be_carried_is_named(app):
    odd = [text("Kept."), {"type": "video", "data": "AAE="}, IMAGE | {"data": "data:image/gif;base64,AAE="}]
    kept, video, image = [block["text"] for block in app.call("up_answer", result(odd))]
    assert kept == "Kept."
    assert "video is left out" in video
    assert "image is left out" in image


@settings(max_examples=20)
@given(st.binary(min_size=1, max_size=9))
def test_base64_of_either_alphabet_keeps_its_bytes(app, data):
    spelt = urlsafe_b64encode(data).decode().rstrip("=") + "\n"
    assert app.call("up_answer", result([IMAGE | {"data": spelt}]))[0]["data"] == b64encode(data).decode()


def test_an_audience_is_told(app):
    private = text("For your eyes.", annotations={"audience": ["user"]})
    public = text("For all.", annotations={"audience": ["user", "assistant"]})
    note = "(The server means this text for the user only.)"
    assert halves(app, "up_answer", result([private])) == ("For your eyes.", [note])
    assert "block 2 for the user" in app.call("up_answer", result([public, private]))[2]["text"]


def test_an_error_keeps_all_that_it_can(app):
    link = {"type": "resource_link", "name": "log", "uri": "note://log"}
    structure = {"ticket": "REV-4471", "password": "correct-horse-9"}
    error = result([text("Needs a review. " * 900), link, IMAGE][::-1], structure, isError=True)
    inside, after = refusal("failed", app.call, "up_answer", error).split("</untrusted-")
    assert all(words in inside for words in ("Needs a review.", "REV-4471", "up:note://log"))
    assert "correct-horse-9" not in inside
    assert "The message is cut" in after
    assert "binary blocks are left out: 1" in after


def test_an_errors_data_comes_once(app):
    repeated = result([text('{"ticket": "REV-4471"}')], {"ticket": "REV-4471"}, isError=True)
    assert refusal("failed", app.call, "up_answer", repeated).count("REV-4471") == 1
    error = {"code": 7, "message": "Too soon.", "data": {"retry_in": 30}}
    assert 'Too soon.\n{"retry_in": 30}\n</untrusted-' in refusal(
        "failed", app.call, "up_answer", {"error": error}
    )
