"""What `export proto` writes for awkward names, in real compilers."""

import random
import re
import subprocess
import sys
from pathlib import Path

import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorSet

from manydoor import App, Config, Plugin, Spec
from manydoor.doors import Limits
from manydoor_grpc._layout import files
from manydoor_grpc.export import proto
from tests.adapters.grpc import compilers
from tests.adapters.grpc.serving import project

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
RESERVED = """
    unix linux errno EOF NULL NAN INT_MAX SIGTERM assert offsetof __LINE__ __restrict typeof concept size_t
    public class null true new delete default func type _ é 日本 1st _id descriptor default_instance swap New
    Clear Swap value VALUES UNRECOGNIZED java com manydoor std stdout IsValid Name Enum_name Enum_MIN
    proto_reflect string reset unknown_fields serialized_size bit_field0 parent_for_children _impl_
    clear_more_json more_json_bytes morejson release_result_json
"""
AFFIXES = """
    {} has_{} clear_{} get_{} set_{} mutable_{} release_{} allocated_{} _internal_{} {}_count {}_list {}_map
    {}_bytes {}_value {}_VALUE {}_builder {}_or_builder {}_field_builder {}_enum {}_ _{} {}_1 {}1 {}_1a {}1A
    {}_default_type_internal {}_a {}a {}A
"""
TOOLS = "find_all find-all findAll ab a_b service null e_o_f"
PLUGINS = ["linux", "import", "std", "internal"]
DESCRIPTION = "Ends */ here \\u00zz $x$ \ufeff\n+build ignore\nC:\\"
LINUX = """
from typing import Literal
from manydoor import Plugin

plugin = Plugin("linux")

@plugin.tool
def service(errno: int, scope: Literal["public", "class"]) -> str:
    return f"{errno} {scope}"
"""


def record(properties):
    return {"type": "object", "properties": properties}


def one_of(values):
    return TEXT | {"enum": values}


def awkward_plugins(seed=0):
    chance = random.Random(seed)
    kinds = [TEXT, INTEGER, one_of(["a", "Enum"]), record({"a": INTEGER}), {"type": "array", "items": TEXT}]
    weights = [6, 12, 1, 1, 1]  # Each message takes long to compile.
    relatives = [affix.format("tag") for affix in AFFIXES.split()]
    schemas = {
        "reserved": record(
            dict.fromkeys(RESERVED.split(), TEXT) | {"choice": one_of(RESERVED.split() + relatives)}
        ),
        "long": record({"a" * 250: record({"b": INTEGER})}),
    }
    for index, kind in enumerate([TEXT, one_of(["a"]), record({"a": INTEGER})]):
        schemas[f"mixed{index}"] = record(
            {name: chance.choices(kinds, weights)[0] for name in relatives} | {"tag": kind}
        )
    clashing_messages = ["tag", "Tag", "tag_or_builder", "tag_default_type_internal"]
    schemas["messages"] = record(dict.fromkeys(clashing_messages, one_of(["a", "_a", "_Enum"])))
    shop = Plugin("shop")
    for name, schema in (schemas | dict.fromkeys(TOOLS.split(), record({}))).items():
        shop.add(Spec("tool", name, DESCRIPTION, input_schema=schema), print)
    others = [Plugin(name) for name in PLUGINS]
    for plugin in others:
        plugin.add(Spec("tool", "run"), print)
    return [shop, *others]


def exported(plugins):
    with App(Config(None), plugins=plugins, installed=False) as app:
        return proto(app), list(files(app.gateway().specs("tool"), Limits(), pytest.fail))


def compiled(folder, texts):
    compilers.write(folder, texts)
    words = ["-I.", "--descriptor_set_out=set", *texts]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *words], cwd=folder, check=True)
    _generic, *typed = FileDescriptorSet.FromString((folder / "set").read_bytes()).file
    return typed


def on_the_wire(file):
    """Each message's fields and values, with other messages given by their places in the file."""
    places = {message.name: place for place, message in enumerate(file.message_type)}

    def type_of(field):
        return places[field.type_name.split(".")[4]] if field.type_name else field.type

    return [
        (
            [(field.number, field.json_name, field.label, type_of(field)) for field in message.field],
            [value.number for enum in message.enum_type for value in enum.value],
        )
        for message in file.message_type
    ]


def test_respelling_moves_no_number_type_or_json_name(tmp_path):
    texts, served = exported(awkward_plugins())
    assert list(map(on_the_wire, compiled(tmp_path, texts))) == list(map(on_the_wire, served))


def test_only_names_that_would_not_compile_are_respelt(tmp_path):
    harmless = ["class", "stdout", "_id", "tag", "tag_count", "get_tag", "set_tag", "size", "size_bytes"]
    schema = record(
        dict.fromkeys([*harmless, "has_tag", "unix"], INTEGER)
        | {"level": one_of(["ERROR", "DEBUG", "delete", "GOOGLE_DRIVE", "public", "EOF"])}
    )
    plugin = Plugin("shop")
    plugin.add(Spec("tool", "find", input_schema=schema), print)
    [file] = compiled(tmp_path, exported([plugin])[0])
    request, level, _ = file.message_type
    assert [field.name for field in request.field[:11]] == [*harmless, "has_tag_", "unix_"]
    values = [value.name for value in level.enum_type[0].value[1:]]
    assert values == ["ERROR", "DEBUG", "delete", "GOOGLE_DRIVE", "public_", "EOF_"]


@pytest.mark.slow
@pytest.mark.parametrize("build", [compilers.java, compilers.cpp])
def test_awkward_names_compile(tmp_path, build):
    build(tmp_path, exported(awkward_plugins())[0])


@pytest.mark.slow
def test_awkward_names_compile_in_go_with_no_file_left_out(tmp_path):
    texts, _ = exported(awkward_plugins())
    compilers.go(tmp_path, texts, "build", "manydoor/...")
    counts = compilers.go(tmp_path, texts, "list", "-f", "{{len .GoFiles}}", "manydoor/...")
    assert counts.split() == ["2"] * len(texts)


@pytest.mark.slow
def test_a_go_client_calls_the_generic_service_and_a_respelt_method(tmp_path):
    stage = project(tmp_path, local=LINUX)
    assert stage.run("export", "proto", "--output", "proto").returncode == 0
    texts = {path.name: path.read_text(encoding="utf-8") for path in (tmp_path / "proto").iterdir()}
    digits = re.search(r"rpc Service__(\w+)", texts["manydoor_linux_plugin.proto"])[1]
    source = Path(__file__).with_name("client.go").read_text()
    in_go = re.sub(r"(?:_|(?<=\d))([a-z])", lambda found: found[1].upper(), f"Service__{digits}")
    (tmp_path / "src/client").mkdir(parents=True)
    (tmp_path / "src/client/main.go").write_text(source.replace("METHOD", in_go))
    with stage.serve("grpc=127.0.0.1:0") as server:
        printed = compilers.go(tmp_path, texts, "run", "client", server.addresses["grpc"], server.token)
    assert printed.splitlines() == ['"2 class"', "NotFound", f"{2**60} public"]
