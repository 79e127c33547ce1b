"""What a caller gets for an API's answer."""

import gzip
import socket
import threading
from base64 import b64decode

import pytest

from tests.adapters.mounts.openapi.apis import document, operation
from tests.adapters.mounts.projects import refusal

PETS = document({"/pets": {method: operation(name=method) for method in ("get", "post", "head")}})
JSON = "application/json"


@pytest.mark.parametrize(
    ("status", "body", "headers", "expected"),
    [
        (
            200,
            b'\xef\xbb\xbf{"id": 12345678901234567890}',
            {"content_type": JSON},
            {"id": 12345678901234567890},
        ),
        (200, b"[1]", {"content_type": "application/vnd.pets+json; charset=utf-8"}, [1]),
        (200, gzip.compress(b"[1]"), {"content_type": JSON, "content_encoding": "gzip"}, [1]),
        (200, b"[1]", {}, [1]),
        (200, b"[1]", {"content_type": "text/plain"}, "[1]"),
        (200, b"{}\n{}\n", {"content_type": JSON}, "{}\n{}\n"),
        (200, b"caf\xe9", {"content_type": "text/csv; charset=latin-1"}, "café"),
        (204, b"", {}, {"status": 204}),
        (201, b"", {"location": "/pets/7"}, {"status": 201, "location": "/pets/7"}),
    ],
    ids=lambda value: "bytes" if isinstance(value, bytes) else None,
)
def test_data_and_text(mounted, server, status, body, headers, expected):
    server.will(status, body, **headers)
    assert mounted(PETS).call("pets_get") == expected


def test_binary_replies(mounted, server):
    app = mounted(PETS)
    for media_type, kind in (("image/png", "image"), ("audio/mpeg", "audio"), ("application/pdf", "file")):
        server.will(200, b"\xff\0", content_type=media_type, content_disposition='inline; filename="a.bin"')
        block = app.call("pets_get")
        assert (block["type"], block["mime_type"], b64decode(block["data"])) == (kind, media_type, b"\xff\0")
    assert block["uri"] == "a.bin"


def test_head_gives_the_headers_but_no_cookie(mounted, server):
    server.will(200, etag='"7"', set_cookie="visit=1")
    app = mounted(PETS)
    result = app.call("pets_head")
    assert (result["status"], result["headers"]["etag"], "set-cookie" in result["headers"]) == (
        200,
        '"7"',
        False,
    )
    app.call("pets_get")
    assert "cookie" not in server.seen[1].headers


def test_a_page_says_that_there_are_more(mounted, server):
    server.will(200, b"[1]", content_type=JSON, link='</pets?page=2>; rel="next"')
    app = mounted(PETS)
    reply = app.wait(app.gateway().request("tool", "pets_get", {}))
    assert (reply.value, reply.untrusted) == ([1], True)
    assert "/pets?page=2" in reply.content[0]["text"]


def test_an_error_has_a_code_and_the_apis_message_in_a_fence(mounted, server):
    app = mounted(PETS)
    codes = {
        422: "invalid_argument",
        401: "permission_denied",
        404: "not_found",
        429: "unavailable",
        500: "failed",
    }
    for status, code in codes.items():
        server.will(status, b'{"message": "No such pet."}', content_type=JSON, retry_after="7")
        outside, inside = refusal(code, app.call, "pets_get").split("<untrusted-")
        assert f"HTTP {status}" in outside
        assert "7 seconds" in outside
        assert "No such pet." in inside
    server.will(500, b"No caf\xe9. " * 100_000)
    assert "The message is cut" in refusal("failed", app.call, "pets_get")


def test_a_reply_is_bounded_once_it_is_decompressed(mounted, server):
    app = mounted(PETS, "[limits]\nmessage_bytes = 100_000")
    server.will(200, gzip.compress(bytes(5_000_000)), content_encoding="gzip")
    assert refusal("too_large", app.call, "pets_post").startswith("The call ran.")


def test_a_write_that_gets_no_answer_is_not_repeated(mounted, server):
    server.will(None, lambda: None)
    assert "may have run" in refusal("unavailable", mounted(PETS).call, "pets_post")
    assert len(server.seen) == 1


def test_an_api_that_is_down(mounted):
    with socket.socket() as unopened:
        unopened.bind(("127.0.0.1", 0))
        app = mounted(PETS, url=f"http://127.0.0.1:{unopened.getsockname()[1]}")
        assert "cannot reach 127.0.0.1" in refusal("unavailable", app.call, "pets_post")


def test_the_timeout_ends_a_call(mounted, server):
    done = threading.Event()
    server.will(None, done.wait)
    try:
        refusal("timeout", mounted(PETS, "timeout = 0.2").call, "pets_get")
    finally:
        done.set()
