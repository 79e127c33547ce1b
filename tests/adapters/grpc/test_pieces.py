"""A message that is parsed in pieces is the message that protobuf would parse whole."""

import random
from typing import Any

import pytest
from google.protobuf import descriptor_pb2, struct_pb2
from google.protobuf.message import DecodeError

from manydoor import App, Failure, Plugin, Reply
from manydoor.doors import Limits
from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc._codec import Codec
from manydoor_grpc._pieces import pieces_of


def merge_in_pieces(message, raw, size):
    for part, piece in pieces_of(message, raw, size):
        part.MergeFromString(piece)


def outcome(message_class, parse):
    message = message_class()
    try:
        parse(message)
    except DecodeError:
        return "refused"
    return message.SerializeToString(deterministic=True)


def test_pieces_agree_with_the_whole_even_for_damaged_bytes():
    chance = random.Random(1)
    values = struct_pb2.ListValue()
    values.extend([[1.5, "text", None, [True] * 20], {"a": [1] * 20, "b": "c"}] * 3)
    samples = [
        (descriptor_pb2.FileDescriptorProto, v1.DESCRIPTOR.serialized_pb),
        (struct_pb2.ListValue, values.SerializeToString()),
    ]
    refused = 0
    for _ in range(300):
        message_class, sample = chance.choice(samples)
        damaged = bytearray(sample)
        if chance.random() < 0.6:
            damaged[chance.randrange(len(damaged))] = chance.randrange(256)
        raw, size = bytes(damaged), chance.randrange(1, 200)
        whole = outcome(message_class, lambda message, raw=raw: message.MergeFromString(raw))
        in_pieces = outcome(
            message_class, lambda message, raw=raw, size=size: merge_in_pieces(message, memoryview(raw), size)
        )
        assert in_pieces == whole
        refused += whole == "refused"
    assert 20 < refused < 200


def codec_of(hint, **limits):
    def echo(value: hint) -> hint: ...

    plugin = Plugin("t")
    plugin.tool(read_only=True)(echo)
    with App(plugins=[plugin], installed=False) as app:
        return Codec(app.gateway("grpc").spec("tool", "t_echo"), Limits(**limits))


def request_of(codec, value):
    return codec.request_class(**codec._request.write({"value": value})).SerializeToString(deterministic=True)


@pytest.mark.parametrize(
    ("hint", "value", "field"),
    [
        (list[int], [(-7) ** (number % 22) for number in range(120_001)], "items"),
        (dict[str, int], {f"key {number}": number for number in range(50_001)}, "entries"),
    ],
    ids=["list", "map"],
)
def test_a_long_value_crosses_whole(hint, value, field):
    codec = codec_of(hint)
    assert codec.decode(request_of(codec, value)) == ({"value": value}, False)
    response = codec.response_class.FromString(codec.encode(Reply(codec.spec, value, None, False, 3), False))
    assert type(value)(getattr(response.result, field)) == value
    assert response.redacted == 3


@pytest.mark.parametrize("damage", [b"\x78\x01", b"\x7b", b"\x0a\x7f"])
def test_a_long_request_is_refused_for_an_unknown_or_broken_field(damage):
    codec = codec_of(list[int])
    with pytest.raises(Failure) as raised:
        codec.decode(request_of(codec, [1] * 300_000) + damage)
    assert raised.value.code == "invalid_argument"


@pytest.mark.parametrize("hint", [list[list[list[int]]], list[Any]])
def test_containers_count_as_messages_and_as_json_text(hint):
    value = [[[1] * 100] * 30] * 100
    codec = codec_of(hint, containers=3500)
    assert codec.decode(request_of(codec, value))[0] == {"value": value}
    codec = codec_of(hint, containers=3000)
    with pytest.raises(Failure, match=r"limits\.containers"):
        codec.decode(request_of(codec, value))
