"""A message that is parsed in pieces is the message that protobuf would parse whole."""

import random

from google.protobuf import descriptor_pb2, struct_pb2
from google.protobuf.message import DecodeError

from manydoor_grpc import manydoor_v1_pb2 as v1
from manydoor_grpc._pieces import merge_in_pieces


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
