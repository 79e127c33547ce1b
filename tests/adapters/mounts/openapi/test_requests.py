"""What an API receives for a call's arguments."""

import json
import random
from base64 import b64encode
from email import message_from_bytes, policy
from urllib.parse import parse_qsl, unquote, urlsplit

import pytest

from tests.adapters.mounts.openapi.apis import TEXT, body, document, fields, operation, parameter, specs
from tests.adapters.mounts.projects import refusal

FORM = "application/x-www-form-urlencoded"
BINARY = {"type": "string", "format": "binary"}
VALUES = ("a b", ["x", "y,z"], {"k": 1, "on": True})


def posting(request_body, *parameters, path="/pets"):
    return document({path: {"post": operation(*parameters, requestBody=request_body)}})


def encoded(data):
    return b64encode(data).decode()


@pytest.mark.parametrize(
    ("location", "style", "explode", "expected"),
    [
        ("path", "simple", False, ["a%20b", "x,y%2Cz", "k,1,on,true"]),
        ("path", "simple", True, ["a%20b", "x,y%2Cz", "k=1,on=true"]),
        ("path", "label", False, [".a%20b", ".x,y%2Cz", ".k,1,on,true"]),
        ("path", "label", True, [".a%20b", ".x.y%2Cz", ".k=1.on=true"]),
        ("path", "matrix", False, [";v=a%20b", ";v=x,y%2Cz", ";v=k,1,on,true"]),
        ("path", "matrix", True, [";v=a%20b", ";v=x;v=y%2Cz", ";k=1;on=true"]),
        ("query", "form", False, ["v=a%20b", "v=x,y%2Cz", "v=k,1,on,true"]),
        ("query", "form", True, ["v=a%20b", "v=x&v=y%2Cz", "k=1&on=true"]),
        ("query", "spaceDelimited", False, ["v=a%20b", "v=x%20y%2Cz", "v=k%201%20on%20true"]),
        ("query", "pipeDelimited", False, ["v=a%20b", "v=x%7Cy%2Cz", "v=k%7C1%7Con%7Ctrue"]),
        ("query", "deepObject", True, ["v=a%20b", "v%5B%5D=x&v%5B%5D=y%2Cz", "v%5Bk%5D=1&v%5Bon%5D=true"]),
        ("header", "simple", False, ["a b", "x,y,z", "k,1,on,true"]),
        ("header", "simple", True, ["a b", "x,y,z", "k=1,on=true"]),
        ("cookie", "form", False, ["v=a%20b", "v=x,y%2Cz", "v=k,1,on,true"]),
        ("cookie", "form", True, ["v=a%20b", "v=x; v=y%2Cz", "k=1; on=true"]),
    ],
)
def test_each_style(mounted, server, location, style, explode, expected):
    declared = parameter("v", location, {}, style=style, explode=explode)
    app = mounted(document({"/p/{v}" if location == "path" else "/p": {"get": operation(declared)}}))
    for value in VALUES:
        app.call("pets_op", {"v": value})
    read = {
        "path": lambda seen: seen.target.removeprefix("/v2/p/"),
        "query": lambda seen: seen.target.removeprefix("/v2/p?"),
        "header": lambda seen: seen.headers["v"],
        "cookie": lambda seen: seen.headers["cookie"],
    }
    assert list(map(read[location], server.seen)) == expected


def test_further_forms_of_a_query(mounted, server):
    declared = [
        {"name": "where", "in": "query", "content": {"application/json": {"schema": {"type": "object"}}}},
        parameter("next", allowReserved=True),
        parameter("size", schema={"type": "integer", "default": 9}),
        parameter("ids", schema={"type": "array"}, style="pipeDelimited"),
    ]
    paths = {"/p?beta=true#again": {"get": operation(*declared)}}
    app = mounted(document(paths), url=f"{server.url}/v2/?api-version=7")
    app.call("pets_op", {"where": {"a": 1}, "next": "/a:b&c#d", "size": 5.0})
    app.call("pets_op", {"size": None})
    assert [seen.target for seen in server.seen] == [
        "/v2/p?api-version=7&beta=true&where=%7B%22a%22%3A1%7D&next=/a:b%26c%23d&size=5",
        "/v2/p?api-version=7&beta=true",
    ]
    assert "joined by '|'" in refusal("invalid_argument", app.call, "pets_op", {"ids": ["a|b"]})
    assert "URL" in refusal("too_large", app.call, "pets_op", {"next": "x" * 70_000})


def test_text_arrives_in_its_own_place_or_is_refused(mounted, server):
    declared = [parameter("p", "path"), parameter("q"), parameter("h", "header"), parameter("c", "cookie")]
    app = mounted(document({"/a/{p}/z": {"get": operation(*declared)}}))
    pieces = [*"/\\.?#&=;%@: \r\n\0é+a", "..", "%2F", "%2e", "\ud800"]
    rng = random.Random(3)
    app.call("pets_op", dict.fromkeys("pqhc", "a"))
    usual_headers = server.seen[0].headers.keys()
    for _ in range(100):
        name, text = rng.choice("pqhc"), "".join(rng.choices(pieces, k=rng.randint(0, 3)))
        given = dict.fromkeys("pqhc", "a") | {name: text}
        is_refused = "\ud800" in text or {
            "p": text.partition(";")[0] in (".", "..") or not text or "/" in text or "\\" in text,
            "h": not (text.isascii() and text.isprintable()),
        }.get(name)
        if is_refused:
            refusal("invalid_argument", app.call, "pets_op", given)
            continue
        app.call("pets_op", given)
        seen = server.seen.pop()
        url = urlsplit(seen.target)
        assert unquote(url.path).split("/") == ["", "v2", "a", given["p"], "z"]
        assert parse_qsl(url.query, keep_blank_values=True) == [("q", given["q"])]
        assert (seen.headers.keys(), seen.headers["h"]) == (usual_headers, given["h"].strip())
        assert [unquote(cookie) for cookie in seen.headers["cookie"].split(";")] == [f"c={given['c']}"]
    assert len(server.seen) == 1


@pytest.mark.parametrize(("mark", "table"), [({"x-multi-segment": True}, ""), ({}, "multi_segment = ['p']")])
def test_a_slash_where_it_is_allowed(mounted, server, mark, table):
    item = {"parameters": [parameter("p", "path", **mark)], "get": operation(), "put": operation(name="put")}
    app = mounted(document({"/files/{p}": item}), table)
    app.call("pets_op", {"p": "a/b.txt"})
    app.call("pets_op", {"p": ""})
    for tool, text in (("op", "a/../../b"), ("op", "..\\b"), ("put", "")):
        refusal("invalid_argument", app.call, f"pets_{tool}", {"p": text})
    assert [seen.target for seen in server.seen] == ["/v2/files/a%2Fb.txt", "/v2/files/"]


def test_no_argument_spells_the_path_of_another_operation(mounted, server):
    paths = {
        "/{kind}/{name}": {"get": operation()},
        "/{kind}/Export": {"get": operation(name="export")},
        "/jobs/{id}:purge": {"get": operation(name="purge")},
        "/{kind}/{name}.{format}": {"get": operation(name="formatted")},
        "/users/new": {"post": operation(name="new")},
    }
    app = mounted(document(paths), "exclude = ['export']")
    for kind, name in (("users", "export"), ("jobs", "7:purge")):
        message = refusal("invalid_argument", app.call, "pets_op", {"kind": kind, "name": name})
        assert "another operation" in message
    for name in ("new", "7:purge", "v1.2"):
        app.call("pets_op", {"kind": "users", "name": name})
    app.call("pets_purge", {"id": "7"})
    targets = ["/v2/users/new", "/v2/users/7%3Apurge", "/v2/users/v1.2", "/v2/jobs/7:purge"]
    assert [seen.target for seen in server.seen] == targets


def test_two_arguments_cannot_spell_a_parent(mounted):
    label = parameter("b", "path", style="label")
    app = mounted(document({"/{a}{b}": {"get": operation(label)}}))
    assert "segment" in refusal("invalid_argument", app.call, "pets_op", {"a": ".", "b": ""})


def test_a_header_that_steers_a_request_is_no_argument(mounted):
    names = [
        "Host",
        "authorization",
        "Content-Length",
        "X-HTTP-Method-Override",
        "X_Forwarded_For",
        "X-Tenant",
    ]
    declared = [parameter(name, "header", required=True) for name in (*names, "If-Match")]
    app = mounted(document({"/p": {"get": operation(*declared)}}), "headers.x-tenant = 'acme'")
    assert list(specs(app)["op"].input_schema["properties"]) == ["If-Match"]


def test_the_fields_of_a_json_body_are_arguments(mounted, server):
    note = {"type": "string", "nullable": True}
    pet = fields(
        "id", "name", id={"readOnly": True}, name=TEXT, note=note, age={"type": "integer", "minimum": 0}
    )
    pet["properties"]["@type"] = TEXT
    app = mounted(posting(body(pet), parameter("filter[kind]"), path="/pets/{name}"))
    schema = specs(app)["op"].input_schema
    assert list(schema["properties"]) == ["name", "filter_kind", "body_name", "note", "age", "type"]
    assert schema["required"] == ["name", "body_name"]
    given = {"name": "old", "body_name": "né", "filter_kind": "cat", "note": None, "age": "3", "type": "Pet"}
    app.call("pets_op", given)
    [seen] = server.seen
    assert (seen.target, seen.headers["content-type"]) == (
        "/v2/pets/old?filter%5Bkind%5D=cat",
        "application/json",
    )
    assert json.loads(seen.body) == {"name": "né", "note": None, "age": 3, "@type": "Pet"}
    for wrong in ({"age": -1}, {"age": None}, {"agee": 1}):
        assert "age" in refusal("invalid_argument", app.call, "pets_op", given | wrong)


def test_an_optional_body_is_sent_only_with_a_field(mounted, server):
    app = mounted(posting(body(fields("a", a=TEXT, b=TEXT) | {"additionalProperties": True}, required=False)))
    app.call("pets_op")
    app.call("pets_op", {"a": "1", "other": 2})
    assert [seen.body for seen in server.seen] == [b"", b'{"a":"1","other":2}']
    assert specs(app)["op"].description.endswith("With any field of the body, give a.")
    assert '"a" is a required' in refusal("invalid_argument", app.call, "pets_op", {"b": "1"})


def test_a_body_of_several_shapes_says_what_each_needs(mounted, server):
    shapes = [fields("id", id=TEXT), fields("owner", "repo", owner=TEXT, repo=TEXT)]
    app = mounted(posting(body({"oneOf": shapes})))
    advice = "Give one of these: id; owner and repo."
    assert specs(app)["op"].description.endswith(advice)
    assert advice in refusal("invalid_argument", app.call, "pets_op", {"owner": "bo"})
    app.call("pets_op", {"id": "7"})
    assert [seen.body for seen in server.seen] == [b'{"id":"7"}']


@pytest.mark.parametrize(
    ("media_type", "schema", "arguments", "sent_type", "sent"),
    [
        ("application/json", {"type": "array"}, {"body": [1]}, "application/json", b"[1]"),
        ("application/json", {"type": "boolean"}, {"body": False}, "application/json", b"false"),
        ("application/json", fields(a=TEXT), {}, "application/json", b"{}"),
        ("*/*", fields(a=TEXT), {"a": "1"}, "application/json", b'{"a":"1"}'),
        ("application/xml", fields(a=TEXT), {"body": "<a>é</a>"}, "application/xml", "<a>é</a>".encode()),
        ("application/pdf", BINARY, {"body": encoded(b"\xff\0")}, "application/pdf", b"\xff\0"),
        ("image/*", {}, {"body": encoded(b"\xff"), "content_type": "image/gif"}, "image/gif", b"\xff"),
    ],
)
def test_whole_bodies(mounted, server, media_type, schema, arguments, sent_type, sent):
    mounted(posting(body(schema, media_type))).call("pets_op", arguments)
    assert [(seen.headers["content-type"], seen.body) for seen in server.seen] == [(sent_type, sent)]


def test_a_choice_of_patch_formats(mounted, server):
    types = ["application/json-patch+json", "application/merge-patch+json"]
    app = mounted(posting({"content": {key: {} for key in types}}))
    app.call("pets_op", {"body": {"a": None}})
    app.call("pets_op", {"body": [], "content_type": types[0]})
    assert [seen.headers["content-type"] for seen in server.seen] == types[::-1]
    refusal("invalid_argument", app.call, "pets_op", {"body": [], "content_type": "text/html"})


def test_a_form(mounted, server):
    schema = fields(name=TEXT, tags={"type": "array"}, plain={"type": "object"}, deep={"type": "object"})
    app = mounted(posting(body(schema, FORM, encoding={"deep": {"style": "deepObject"}})))
    deep = {"items": [{"n": 1}, {"n": 2}], "cleared": [], "untouched": {}}
    app.call("pets_op", {"name": "a&b é", "tags": ["x", "y"], "plain": {"k": 1}, "deep": deep})
    assert server.seen[0].headers["content-type"] == FORM
    assert parse_qsl(server.seen[0].body.decode(), keep_blank_values=True) == [
        ("name", "a&b é"),
        ("tags", "x"),
        ("tags", "y"),
        ("plain", '{"k":1}'),
        ("deep[items][0][n]", "1"),
        ("deep[items][1][n]", "2"),
        ("deep[cleared]", ""),
    ]


def test_a_multipart_form_with_files(mounted, server):
    more = {"type": "array", "items": {"contentMediaType": "application/octet-stream"}}
    schema = fields(photo=BINARY, more=more, age={"type": "integer"}, owner={"type": "object"})
    request_body = body(schema, "multipart/form-data", encoding={"more": {"contentType": "text/csv"}})
    request_body["content"]["application/json"] = {"schema": schema}
    app = mounted(posting(request_body))
    files = {
        "photo": encoded(b"\x89\r\n"),
        "photo_filename": 'a"\r\n.png',
        "more": [encoded(b"1"), encoded(b"2")],
    }
    app.call("pets_op", files | {"age": 3, "owner": {"id": 1}})
    [seen] = server.seen
    head = f"content-type: {seen.headers['content-type']}\r\n\r\n".encode()
    parts = message_from_bytes(head + seen.body, policy=policy.HTTP).iter_parts()
    assert [
        (part.get_filename(), part.get_content_type(), part.get_payload(decode=True)) for part in parts
    ] == [
        ("a%22%0D%0A.png", "image/png", b"\x89\r\n"),
        ("more", "text/csv", b"1"),
        ("more", "text/csv", b"2"),
        (None, "text/plain", b"3"),
        (None, "application/json", b'{"id":1}'),
    ]
    assert "base64" in refusal("invalid_argument", app.call, "pets_op", {"photo": "a.png"})
    assert "each file" in refusal("invalid_argument", app.call, "pets_op", files | {"more_filename": ["a"]})
