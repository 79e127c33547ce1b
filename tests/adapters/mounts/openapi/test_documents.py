"""Which tools a document gives, and what is said of one that is wrong."""

import json
import os
import pickle
import random

import pytest
import yaml

from manydoor.toolkit import cache_dir
from manydoor_mounts._openapi.document import Document
from manydoor_mounts._openapi.translation import translate
from manydoor_mounts._openapi.yaml_data import load_yaml
from tests.adapters.mounts.openapi.apis import (
    TEXT,
    body,
    document,
    fields,
    info,
    operation,
    parameter,
    reference,
    specs,
)
from tests.adapters.mounts.projects import project, refusal

PETS = document(
    {
        "/pets": {
            "get": operation(name="pets/list", summary="List pets", description="By age.", tags=["Pet [v2]"]),
            "post": operation(name="add", tags=["admin"], deprecated=True),
        },
        "/pets/{id}": {"put": {}, "delete": operation(name="drop", tags=["admin"]), "trace": operation()},
    }
)
YAML = """\
openapi: 3.1
x-shared: &shared {in: query, description: Land}
paths:
  /pets:
    get:
      operationId: op
      parameters:
        - <<: *shared
          name: land
          schema: {type: string, enum: [NO, on, 2026-01-01, 010, 1, Åland]}
      responses: {200: {content: {text/csv: {}}}}
"""


def with_body(schema, **schemas):
    return document({"/p": {"post": operation(requestBody=body(schema))}}, components={"schemas": schemas})


def test_names_marks_and_descriptions(mounted):
    found = specs(mounted(PETS))
    assert {
        name: (one.read_only, one.destructive, one.idempotent, one.tags) for name, one in found.items()
    } == {
        "pets_list": (True, False, False, ("Pet v2",)),
        "add": (False, False, False, ("admin",)),
        "put_pets_id": (False, False, True, ()),
        "drop": (False, True, True, ("admin",)),
    }
    assert all(spec.untrusted and spec.open_world and spec.timeout == 60 for spec in found.values())
    descriptions = ["List pets\n\nBy age.", "Deprecated.", "PUT /pets/{id}"]
    assert [spec.description for spec in found.values()][:3] == descriptions


def test_none_keeps_an_id_that_several_have(mounted):
    paths = {"/a": {"get": operation(), "delete": operation()}, "/a/": {"get": operation()}}
    found = specs(mounted(document(paths)))
    assert len(found) == 3
    assert "op" not in found


def test_the_table_picks_renames_and_marks(mounted, server):
    table = """
    include = ['tag:admin', 'pets/*', 'tag:none']
    exclude = ['drop']
    timeout = 5
    tools.'pets/list' = { name = 'all', description = 'Every pet.' }
    tools.add.destructive = true
    """
    app = mounted(PETS, table)
    found = specs(app)
    assert (list(found), found["all"].description, found["add"].timeout) == (["all", "add"], "Every pet.", 5)
    assert ["tag:none" in problem for problem in info(app).problems] == [True]
    refusal("permission_denied", app.call, "pets_add")
    app.call("pets_all")
    assert [seen.target for seen in server.seen] == ["/v2/pets"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_yaml_and_json_as_they_are_saved(mounted, server, encoding):
    for text in (YAML.replace("\n", "\r\n"), json.dumps(load_yaml(YAML.encode()), indent="\t")):
        app = mounted(text.encode(encoding))
        land = specs(app)["op"].input_schema["properties"]["land"]
        assert (land["description"], land["enum"]) == (
            "Land",
            ["NO", "on", "2026-01-01", "010", "1", "Åland"],
        )
    app.call("pets_op")
    assert server.seen[0].headers["accept"] == "text/csv"


def test_yaml_gives_back_what_was_dumped():
    rng = random.Random(5)

    def value(depth):
        scalars = [
            None,
            True,
            False,
            -7,
            1.5,
            1e30,
            "",
            "no",
            "null",
            "12",
            "1.0",
            "a: b\n",
            "é",
            "2026-01-01",
        ]
        members = [value(depth - 1) for _ in range(rng.randint(0, 3) if depth else 0)]
        return rng.choice([rng.choice(scalars), members * 2, {f"{n}": one for n, one in enumerate(members)}])

    for data in (value(3) for _ in range(100)):
        assert load_yaml(yaml.safe_dump(data, default_flow_style=rng.random() < 0.5).encode()) == data


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (b'{"swagger": "2.0"}', "Swagger 2.0. Convert it"),
        (b"openapi: 4.0.0", "OpenAPI 4.0.0, and only 3.0 and 3.1"),
        (b"<html></html>", "no `openapi` key"),
        (b"", "no `openapi` key"),
        (b'{"openapi": "3.0.0",\n "paths": {', "not valid JSON"),
        (b"openapi: 3.0.0\npaths: [\n", "at line 3"),
        (b"a: " + b"[" * 5000, "nest"),
        (b"a: &a [*a]", "names no earlier value"),
        (
            b"k0: &k0 1\n" + b"".join(b"k%d: &k%d [*k%d, *k%d]\n" % (n + 1, n + 1, n, n) for n in range(40)),
            "aliases",
        ),
    ],
    ids=range(9),
)
def test_a_document_that_cannot_be_used(mounted, source, expected):
    assert expected in refusal("unavailable", mounted(source).call, "pets_op")


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("openapi = 'a.json'\ncommand = ['x']", "command cannot go with `openapi`"),
        ("command = ['x']\nsecurity.key = 'x'", "security needs `openapi`"),
    ],
)
def test_keys_that_do_not_go_together(tmp_path, opened, table, expected):
    assert expected in refusal("invalid_argument", opened, project(tmp_path, f"[mounts.pets]\n{table}"))


def test_a_missing_address(mounted):
    assert "Set mounts.pets.url" in refusal("unavailable", mounted(PETS, url=None).call, "pets_add")
    assert "must be a valid http" in refusal("unavailable", mounted(PETS, url="pets/v2").call, "pets_add")


def test_a_bad_operation_costs_only_itself(mounted):
    bad = {
        "nowhere": operation(requestBody=body(reference("Holder"))),
        "circle": operation({"$ref": "#/components/parameters/Circle"}),
        "style": operation(parameter("a", style="matrix")),
        "location": operation(parameter("a", "formData")),
        "header": operation(parameter("a\r\nb", "header")),
        "mixed": operation(requestBody=body({}, "multipart/mixed")),
    }
    paths = {f"/{name}": {"post": one | {"operationId": name}} for name, one in bad.items()}
    paths |= {"/../up": {"get": operation(name="up")}, "@host": {"get": operation(name="host")}}
    paths["/good"] = {"get": operation(name="good", responses={"200": {"$ref": "#/nowhere"}})}
    components = {
        "schemas": {"Holder": fields(a=reference("Missing"))},
        "parameters": {"Circle": {"$ref": "#/components/parameters/Circle"}},
    }
    app = mounted(document(paths, components=components), "exclude = ['mixed']")
    assert (list(specs(app)), app.call("pets_good")) == (["good"], {})
    named = [problem.split(": ")[1] for problem in info(app).problems]
    assert named == ["nowhere", "circle", "style", "location", "header", "up", "host"]
    assert "POST /nowhere is left out: the reference #/components/schemas/Missing" in info(app).problems[0]


def test_no_damage_to_a_document_breaks_its_translation():
    pet = fields("a", a=reference("Pet"), b={"allOf": [TEXT], "nullable": True}, c={"oneOf": [{"enum": [1]}]})
    upload = body(fields(f={"items": {"format": "binary"}}), "multipart/form-data", encoding={"f": {}})
    item = {
        "servers": [{"url": "/{v}", "variables": {"v": {"default": "1"}}}],
        "post": operation(
            parameter("id", "path", style="label"), requestBody=body(pet), security=[{"k": []}]
        ),
        "put": operation(requestBody=upload, tags=["t"], responses={"200": {"content": {"text/csv": {}}}}),
    }
    schemes = {"k": {"type": "apiKey", "in": "query", "name": "k"}}
    sound = json.dumps(
        document({"/{id}": item}, components={"schemas": {"Pet": pet}, "securitySchemes": schemes})
    )
    rng = random.Random(8)
    for _ in range(1000):
        holder = damaged = json.loads(sound)
        while True:
            key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
            if not (holder[key] and isinstance(holder[key], (dict, list))) or rng.random() < 0.1:
                break
            holder = holder[key]
        holder[key] = rng.choice([None, 7, True, "x", [], [[]], {}, {"$ref": "#"}, {"$ref": 1}, {"a": None}])
        if key == "openapi":
            continue
        api = translate(Document(json.dumps(damaged).encode(), None), (), ["k"])
        assert all("#/$defs" not in str(one.input_schema) for one in api.operations.values()), damaged


def test_a_recursive_body_is_shown_once_and_checked_at_any_depth(mounted, server):
    node = fields("name", name=TEXT, children={"type": "array", "items": reference("Node")})
    app = mounted(with_body(reference("Node"), Node=node))
    child = specs(app)["op"].input_schema["properties"]["children"]["items"]
    assert "not shown" in child["properties"]["children"]["items"]["description"]

    def tree(leaf):
        return {"name": "a", "children": [{"name": "b", "children": [{"name": "c", "children": [leaf]}]}]}

    app.call("pets_op", tree({"name": "d"}))
    assert json.loads(server.seen[0].body) == tree({"name": "d"})
    assert "children.0.children.0.children.0" in refusal("invalid_argument", app.call, "pets_op", tree({}))


def test_subtypes_that_refer_back_to_their_union(mounted, server):
    schemas = {
        "Pet": fields("kind", kind=TEXT) | {"oneOf": [reference("Cat")], "discriminator": {}},
        "Cat": {"allOf": [reference("Pet"), fields(lives={"type": "integer"})]},
    }
    app = mounted(with_body(fields(pet=reference("Pet")), **schemas))
    app.call("pets_op", {"pet": {"kind": "Cat", "lives": 9}})
    assert json.loads(server.seen[0].body) == {"pet": {"kind": "Cat", "lives": 9}}


def test_a_schema_that_would_inline_to_millions_of_fields(mounted):
    def level(n):
        below = {"description": "Below.", "allOf": [reference(f"L{n + 1}")]}
        return fields(**dict.fromkeys("abcdefgh", below))

    schemas = {f"L{n}": level(n) for n in range(12)} | {"L12": TEXT}
    shown = json.dumps(specs(mounted(with_body(reference("L0"), **schemas)))["op"].input_schema)
    assert len(shown) < 100_000
    assert "Below. (Its fields are not shown here.)" in shown


@pytest.mark.parametrize(
    ("schema", "good", "bad"),
    [
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ({"type": "number", "exclusiveMinimum": 0}, 1, 0),
        ({"type": "string", "enum": ["a"], "nullable": True}, None, "b"),
        ({"allOf": [reference("Short")], "nullable": True}, None, "long"),
        ({"anyOf": [{"type": "string", "maxLength": 1}, {"type": "null"}]}, None, "long"),
        ({"properties": {"$ref": "#/components/schemas/Fields"}}, {"a": "a"}, {"a": "long"}),
        (fields("undescribed", a=TEXT), {"undescribed": 1}, {"a": "a"}),
        ({"type": ["string", "null"], "const": "a"}, "a", "b"),
        ({"oneOf": [reference("Short"), {"type": "string", "maxLength": 2}]}, "a", "long"),
    ],
)
def test_the_keywords_of_both_versions(mounted, server, schema, good, bad):
    short = {"type": "string", "maxLength": 1}
    app = mounted(with_body(fields("v", v=schema), Short=short, Fields={"a": short}))
    app.call("pets_op", {"v": good})
    refusal("invalid_argument", app.call, "pets_op", {"v": bad})
    assert [json.loads(seen.body) for seen in server.seen] == [{"v": good}]


def test_files_in_the_documents_folder_are_read_and_watched(mounted, tmp_path):
    (tmp_path / "paths").mkdir()
    (tmp_path / "paths/pets.yaml").write_text(
        "get: {operationId: op, parameters: [$ref: '#/x-p']}\nx-p: {$ref: ../p.yml}"
    )
    source = document({"/pets": {"$ref": "./paths/pets.yaml"}})
    assert "p.yml, but it cannot be read" in info(mounted(source)).problems[0]
    for name in ("old", "new"):
        (tmp_path / "p.yml").write_text(f"{{name: {name}, in: query}}")
        assert list(specs(mounted(source))["op"].input_schema["properties"]) == [name]


def test_no_other_file_or_url_is_read(mounted, tmp_path, tmp_path_factory, stranger):
    outside = tmp_path_factory.mktemp("outside") / "s.json"
    outside.write_text('{"type": "string"}')
    (tmp_path / "link.json").symlink_to(outside)
    (tmp_path / "notes.txt").write_text("type: string")
    relative = os.path.relpath(outside, tmp_path)
    targets = [str(outside), outside.as_uri(), relative, "link.json", "notes.txt", f"{stranger.url}/s.json"]
    paths = {f"/{n}": {"post": {"requestBody": body({"$ref": one})}} for n, one in enumerate(targets)}
    app = mounted(document(paths))
    assert (specs(app), len(info(app).problems), stranger.seen) == ({}, len(targets), [])


def test_a_document_at_a_url_is_never_stale(tmp_path, opened, server):
    def tools(*answer, **headers):
        server.will(*answer, **headers)
        return opened(project(tmp_path, f"[mounts.pets]\nopenapi = '{server.url}/docs/api.json'"))

    (tmp_path / "local.json").write_text("{}")
    first = document(
        {"/a": {"get": operation(name="a")}, "/b": {"$ref": "local.json"}}, servers=[{"url": "/v3"}]
    )
    app = tools(200, json.dumps(first).encode(), etag='"1"')
    app.call("pets_a")
    assert "no other document is fetched" in info(app).problems[0]
    assert list(specs(tools(304))) == ["a"]
    assert "add" in specs(tools(200, json.dumps(PETS).encode()))
    assert "HTTP 503" in refusal("unavailable", tools(503).call, "pets_a")
    asked = [(seen.target, seen.headers.get("if-none-match")) for seen in server.seen[1:]]
    assert asked == [
        ("/v3/a", None),
        ("/docs/api.json", '"1"'),
        ("/docs/api.json", '"1"'),
        ("/docs/api.json", None),
    ]


def test_the_cache_follows_the_table_and_survives_damage(mounted, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    source = document({"/p": {"get": operation(parameter("X-Team", "header"))}})
    assert specs(mounted(source, "headers.X-Team = 'a'"))["op"].input_schema["properties"] == {}
    for damage in (b"\x80\x04", pickle.dumps(os.getcwd)):
        assert list(specs(mounted(source))["op"].input_schema["properties"]) == ["X-Team"]
        for file in (cache_dir() / "openapi").iterdir():
            file.write_bytes(damage)
    assert "op" in specs(mounted(source))


def test_a_greeting_reads_no_document(tmp_path, opened, server):
    app = opened(project(tmp_path, f"[mounts.pets]\nopenapi = '{server.url}/api.json'"))
    assert (app.gateway().instructions(), server.seen) == ("", [])
