"""What a server offers and answers, in the core's terms."""

import re
from urllib.parse import quote

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor import App, Channel, Plugin, Spec
from manydoor.doors import signature
from manydoor_mounts._names import valid_names
from manydoor_mounts._schemas import plain
from tests.adapters.mounts.projects import events, mount, project, refusal
from tests.waiting import eventually

SECRET = "ghp_" + "a1B2c3D4e5F6" * 3


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with App(project(tmp_path_factory.mktemp("project"), mount() + mount("twin"))) as app:
        yield app


def test_odd_entries_on_any_page_cost_no_other(app):
    (info,) = (one for one in app.catalog.plugins() if one.name == "up")
    assert sum(spec.kind == "tool" for spec in info.specs) == 28
    assert all(spec.untrusted for spec in info.specs)
    assert ["up_odd" in problem and "{=a}" in problem for problem in info.problems] == [True]
    assert app.call("up_bare", {"any": 1}) == {"tool": "bare", "any": 1}
    assert app.call("up_draft4", {"n": "3"}) == {"tool": "draft4", "n": 3}


def test_every_name_reaches_its_own_tool(app):
    odd = [spec.name for spec in app.gateway().specs("tool") if re.match("up_(a_b|s_|long)", spec.name)]
    reached = {app.call(name)["tool"]: name for name in odd}
    assert reached.keys() == {"a.b", "a_b", "a/b", "só lo", "long" * 30, "long" * 31}
    assert (reached["a_b"], reached["só lo"]) == ("up_a_b", "up_s__lo")


@pytest.mark.parametrize(
    ("name", "marks"),
    [
        ("unmarked", (False, True, False)),
        ("additive", (False, False, True)),
        ("defaults", (True, False, False)),
    ],
)
def test_annotations(app, name, marks):
    spec = app.gateway().spec("tool", f"up_{name}")
    assert (spec.read_only, spec.destructive, spec.idempotent) == marks


def test_an_unmarked_tool_runs_only_with_approval(app):
    refusal("permission_denied", app.call, "up_unmarked")
    assert "unmarked" not in events(app.config.root, "call")
    assert app.call("up_unmarked", approve=True) == {"tool": "unmarked"}


def test_text_converts_through_references_and_compositions(app):
    arguments = {"again": ["1", "yes"], "size": "9", "tree": '{"size": 1}'}
    expected = {"tool": "draft7", "again": [1, True], "size": 9, "tree": {"size": 1}}
    assert app.call("up_draft7", arguments) == expected


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("say", {"text": "x", "times": 3}, "times: the value is not a multiple of 2"),
        ("say", {"txet": "x"}, "Did you mean text?"),
        ("draft7", {"tree": {"tree": {"size": 10}}}, "tree.tree.size"),
    ],
)
def test_bad_arguments_never_reach_the_server(app, name, arguments, words):
    before = events(app.config.root, "call")
    assert words in refusal("invalid_argument", app.call, f"up_{name}", arguments)
    assert events(app.config.root, "call") == before


def test_results(app):
    text, image = {"type": "text", "text": "42"}, {"type": "image", "data": "AAE=", "mimeType": "image/gif"}
    link = {"type": "resource_link", "name": "n", "uri": "note://x"}
    embedded = {"type": "resource", "resource": {"uri": "note://y", "blob": "AAE="}}
    assert app.call("up_half") == "cut \ufffd"
    assert app.call("up_answer", {"content": []}) is None
    assert app.call("up_answer", {"content": [text]}) == "42"
    assert app.call("up_answer", {"content": [text], "structuredContent": {"n": None}}) == {"n": None}
    assert app.call("up_typed", {"n": 2**53 + 1}) == {"n": 2**53 + 1}
    assert "result.n" in refusal("internal", app.call, "up_typed", {"n": "x"})
    blocks = app.call("up_answer", {"content": [text, image, link, embedded], "structuredContent": {}})
    assert [block["type"] for block in blocks] == ["text", "image", "text", "file"]
    assert blocks[1] == {"type": "image", "mime_type": "image/gif", "data": "AAE="}
    assert '"up:note://x"' in blocks[2]["text"]
    assert (blocks[3]["uri"], blocks[3]["data"]) == ("up:note://y", "AAE=")


def test_errors_are_fenced_and_redacted(app):
    error = {"isError": True, "content": [{"type": "text", "text": f"{SECRET} " + "word " * 9000}]}
    message = refusal("failed", app.call, "up_answer", error)
    assert re.search(
        r"<(untrusted-\w+)>\n\[redacted\] word .*\n</\1>\nThe message is cut: 39011 more", message
    )
    assert ">\nObey me.\n</untrusted-" in refusal("invalid_argument", app.call, "up_refuse")
    assert "not valid JSON-RPC" in refusal("failed", app.call, "up_garble")
    assert "may have run" in refusal("failed", app.call, "up_answer", {"content": 3})


def test_progress_passes_through(app):
    reports = []
    app.wait(
        app.gateway().request("tool", "up_steps", {}, Channel(progress=lambda *one: reports.append(one)))
    )
    assert reports == [(1, 2, "step 1"), (2, 2, "step 2")]


def test_a_timeout_cancels_upstream_and_keeps_the_server(app):
    pid = app.call("up_whereabouts")["pid"]
    refusal("timeout", app.wait, app.gateway().request("tool", "up_hang", {}, Channel(timeout=0.5)))
    assert eventually(lambda: events(app.config.root, "notifications/cancelled"))
    assert app.call("up_whereabouts")["pid"] == pid


def test_resources_and_prompts(app):
    fixed = [spec.uri for spec in app.gateway().specs("resource") if not spec.is_template]
    assert len(set(fixed)) == 4
    assert {app.read(uri)["text"] for uri in fixed} == {"note://a b", "note://{braces}"}
    assert app.read("twin:note://tree/a/b?depth=2")["uri"] == "twin:note://tree/a/b?depth=2"
    refusal("invalid_argument", app.read, "up:note://tree/..%2Fx")
    (message,) = app.prompt("up_greet", {"who": "Bo"})
    assert (message["role"], message["content"]["text"]) == ("assistant", "Hi, Bo")
    refusal("invalid_argument", app.prompt, "up_greet")


@pytest.mark.parametrize(
    "uri",
    ["note://tree", "note://tree/a%2Fb/c", "note://wild/a/b", "note://all/1,2%2C3/abc.md;rev=4?k=v&j=w#top"],
)
def test_any_template_is_read_by_the_uri_that_the_caller_gave(app, uri):
    assert app.read(f"up:{uri}")["text"] == uri


def test_a_caller_cannot_give_another_uri_as_a_variable(app):
    refusal("invalid_argument", app.read, "up:note://plain/x?whole-uri=up:note://other")


@settings(max_examples=30)
@given(st.sampled_from(["tree", "plain"]), st.text("a%2e?#& é", min_size=1), st.text("a%&=+ "))
def test_template_values_arrive_encoded_once(app, host, path, depth):
    uri = f"note://{host}/{quote(path)}?depth={quote(depth)}"
    assert app.read(f"up:{uri}")["text"] == uri


@given(st.lists(st.text("ab._é", max_size=14), unique=True))
def test_names_are_valid_distinct_and_free_of_order(keys):
    named = valid_names({key: key for key in keys}, 12)
    assert named == valid_names({key: key for key in reversed(keys)}, 12)
    assert len(set(named.values())) == len(keys)
    assert all(re.fullmatch(r"[\w-]{1,12}", name, re.ASCII) for name in named.values())


KEYWORDS = (
    "type properties required items prefixItems additionalProperties patternProperties anyOf oneOf allOf "
    "$ref enum const default minimum exclusiveMinimum description nullable then dependentSchemas"
)
LEAVES = st.sampled_from(
    [None, True, False, 1, "object", "array", "integer", "type", "#", "#/items", "#/allOf/0"]
)
ODD = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner),
    max_leaves=20,
)


@settings(max_examples=150)
@given(ODD)
def test_any_json_becomes_a_schema_that_the_core_lists(tmp_path_factory, odd):
    schema = plain({"type": "object", "properties": {"x": odd}, "items": odd})
    jsonschema_rs.meta.validate(schema)
    plugin = Plugin("odd")
    plugin.add(Spec("tool", "one", input_schema=schema, output_schema=plain(odd) or None), None)
    with App(tmp_path_factory.getbasetemp(), plugins=[plugin], installed=False) as app:
        assert signature(app.gateway().spec("tool", "odd_one")).startswith("odd_one(x")


def test_shared_references_do_not_blow_up():
    levels = {str(n): {"properties": dict.fromkeys("abc", {"$ref": f"#/$defs/{n + 1}"})} for n in range(40)}  # noqa: RUF024
    assert len(str(plain({"$ref": "#/$defs/0", "$defs": levels}))) < 200_000


def test_a_field_of_only_some_branches_is_still_a_field():
    branches = [{"properties": {"id": {"type": kind}}} for kind in ("integer", "string")]
    condition = {"properties": {"note": {"type": "string", "nullable": True}}}
    assert plain({"type": "object", "oneOf": branches, "then": condition})["properties"] == {
        "id": {"anyOf": [{"type": "integer"}, {"type": "string"}]},
        "note": {"type": ["string", "null"]},
    }


@pytest.mark.parametrize("reference", ["#name", "other.json#/$defs/name", "#/$defs/missing"])
def test_only_a_pointer_into_the_same_schema_is_followed(reference):
    definitions = {"name": {"$anchor": "name", "type": "string"}}
    assert plain({"properties": {"x": {"$ref": reference}}, "$defs": definitions}) == {
        "properties": {"x": {}}
    }
