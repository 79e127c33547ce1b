"""A long string result is written in pieces, which must add up to the same JSON."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from manydoor_mcp._encoding import encode
from tests.adapters.mcp.wire import call, piped, value

AWKWARD = st.text('a"\\\n%{}é\0', min_size=1, max_size=5)


@settings(max_examples=60, derandomize=True)
@given(
    AWKWARD,
    st.integers() | AWKWARD,
    st.dictionaries(AWKWARD, AWKWARD, max_size=2),
    st.booleans(),
    st.booleans(),
)
def test_the_pieces_spell_the_message(unit, id, other_fields, has_second_block, has_second_member):
    text = unit * 50_000
    result = {"content": [{"type": "text", "text": text}], "structuredContent": {"result": text}}
    if has_second_block:
        result["content"].append({"type": "text", "text": unit})
    if has_second_member:
        result["structuredContent"]["more"] = unit
    message = {"jsonrpc": "2.0", "id": id, "result": result | other_fields}
    assert json.loads(b"".join(encode(message))) == message


def test_long_and_short_replies_never_mix(stage):
    texts = {id: f'say "{id}"\n' * (40_000 if id % 2 else 1) for id in range(6)}
    with piped(stage) as pipe:
        pipe.send(*(call("echo", id, value=text) for id, text in texts.items()))
        replies = pipe.finish()
    assert {reply["id"]: value(reply) for reply in replies} == texts
    assert all(reply["result"]["content"][0]["text"] == value(reply) for reply in replies)
