"""Replies on stdio are whole lines of exact JSON, whatever their size."""

from tests.adapters.mcp.wire import call, piped, value


def test_whole_numbers_of_any_size_are_written_exactly(stage):
    with piped(stage) as pipe:
        reply = pipe.ask(call("add", 2**70, a=10**30, b=1))
    assert (reply["id"], value(reply)) == (2**70, 10**30 + 1)


def test_long_and_short_replies_never_mix(stage):
    texts = {id: f'say "{id}"\n' * (40_000 if id % 2 else 1) for id in range(6)}
    with piped(stage) as pipe:
        pipe.send(*(call("echo", id, value=text) for id, text in texts.items()))
        replies = pipe.finish()
    assert {reply["id"]: value(reply) for reply in replies} == texts
    assert all(reply["result"]["content"][0]["text"] == value(reply) for reply in replies)
