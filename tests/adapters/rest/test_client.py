"""`manydoor.connect`. The suites in tests/doors use it too, as the client `rest`."""

import asyncio
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import manydoor
from manydoor import Channel
from manydoor.doors import APPROVE, CutReply
from tests.doors.projects import refusal
from tests.waiting import eventually


@pytest.fixture
def client(url, token):
    with manydoor.connect(url, token=token) as client:
        yield client


def test_it_has_the_methods_of_an_app(client, tmp_path):
    assert client.call("kinds_add", {"a": 1}) == 3
    assert client.read("kinds://point/1/2") == {"x": 1, "y": 2}
    assert client.prompt("kinds_triage", {"order": 4})[0]["role"] == "user"
    assert refusal(client.call, "guarded_prune")[0] == "permission_denied"
    assert client.call("guarded_prune", approve=True) == "pruned"
    assert client.call("guarded_greet", {"name": "Ada"}, approve=True) == "hi Ada"


def test_async_calls_carry_events_and_questions(url, token):
    events = []

    async def log(*line):
        events.append(line)

    async def ask(questions):
        events.extend(question.key for question in questions)
        return {"target": "é", APPROVE: True}

    async def main():
        async with manydoor.connect(url, token=token) as client:
            sums = await asyncio.gather(*(client.acall("kinds_add", {"a": n}) for n in range(10)))
            assert sums == list(range(2, 12))
            channel = Channel(progress=lambda *report: events.append(report[:2]), log=log, ask=ask)
            await client.gateway().request("tool", "guarded_leak", {"way": "text"}, channel)
            return await client.gateway().request("tool", "desk_move", {"source": "a"}, channel)

    assert asyncio.run(main()).value == "a to é"
    assert events == [(1, None), ("warning", "postgres://app:[redacted]@db/shop"), "target", APPROVE]


def test_cancelling_reaches_the_tool(client, stage):
    async def main():
        started = asyncio.Event()
        channel = Channel(progress=lambda *report: started.set())
        call = asyncio.create_task(client.gateway().request("tool", "desk_wait", {"marker": "task"}, channel))
        await started.wait()
        call.cancel()
        await asyncio.wait([call])

    asyncio.run(main())
    eventually((stage.project / "task.ended").exists)
    assert client.call("desk_who") == "token"


def test_closing_ends_the_calls_in_flight(client, stage):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(refusal, client.call, "desk_wait", {"marker": "closed"})
        eventually((stage.project / "closed.started").exists)
        client.close()
        assert call.result()[0] == "unavailable"
    eventually((stage.project / "closed.ended").exists)


def test_a_cut_reply_can_be_read_on(client):
    with pytest.raises(CutReply) as cut:
        client.call("kinds_count", {"to": 9000})
    assert client.call("project_read_reply", {"id": cut.value.id})["size"] == cut.value.size


def test_skills(client):
    library = client.gateway().skills
    skill = library.get("skill://closing/SKILL.md")
    assert skill in library.page().skills
    assert library.paths(skill) == ["SKILL.md", "loud.md", "seal.bin"]
    assert [child.name for child in library.directory("skill://closing")] == [
        "SKILL.md",
        "loud.md",
        "seal.bin",
    ]
    assert library.read("skill://closing/seal.bin").data == b"\xff\x00"


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [
        ("", {}, "not_found"),
        ("kinds_add?x", {}, "not_found"),
        ("kinds_add", {"a": object()}, "invalid_argument"),
        ("kinds_add", {"a": float("nan")}, "invalid_argument"),
        ("kinds_add", {"a": "\udcff"}, "invalid_argument"),
    ],
)
def test_what_cannot_be_sent_is_a_failure(client, name, arguments, code):
    assert refusal(client.call, name, arguments)[0] == code


@pytest.mark.parametrize(
    "wrong",
    ["", "ftp://a.example", "https://ann:hunter2@a.example", "https://a.example?hunter2", "a:b", "a b"],
)
def test_a_malformed_url_is_refused_and_not_quoted(wrong):
    code, message = refusal(manydoor.connect, wrong)
    assert (code, "hunter2" in message) == ("invalid_argument", False)


@pytest.mark.parametrize("host", ["a.example", "localhost.a.example", "127.0.0.1.a.example"])
def test_a_token_goes_in_the_clear_only_to_loopback(host, monkeypatch):
    monkeypatch.setenv("MANYDOOR_TOKEN", "a-long-token")
    assert "in the clear" in refusal(manydoor.connect, f"http://{host}")[1]
    manydoor.connect(f"http://{host}", allow_http=True).close()  # Nothing is sent until it is used.


@contextmanager
def answering(response):
    """A server that gives each connection `response` and hangs up. Yields its URL and the requests."""
    requests = []

    def serve():
        while request := (link := listener.accept()[0]).recv(65536):
            with link:
                while not request.endswith(b"{}"):
                    request += link.recv(65536)
                requests.append(request)
                link.sendall(response)
        link.close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"127.0.0.1:{listener.getsockname()[1]}", requests
        socket.create_connection(listener.getsockname()).close()
        thread.join()


STREAM = b"HTTP/1.1 200 OK\r\ncontent-type: application/x-ndjson\r\n\r\n"


@pytest.mark.parametrize(
    ("response", "words"),
    [
        (b"", "may have run"),
        (STREAM + b'{"later": 1}\n', "may have run"),
        (STREAM + b'{"result": 12', "may have run"),
        (STREAM + b'{"result": 1}\n', "no REST door"),
        (b"HTTP/1.1 502 Bad Gateway\r\n\r\n<h1>Down</h1>", "may have run"),
        (b"HTTP/1.1 307 Moved\r\nlocation: /elsewhere\r\n\r\n", "not followed"),
    ],
)
def test_a_call_is_sent_once_whatever_comes_back(response, words):
    with answering(response) as (url, requests), manydoor.connect(url, token="a-long-token") as client:
        code, message = refusal(client.call, "a_tool")
    assert (code, len(requests)) == ("unavailable", 1)
    assert words in message


def test_a_server_that_is_down_was_sent_nothing(tmp_path):
    with manydoor.connect(f"unix:{tmp_path}/none") as client:
        assert refusal(client.call, "a_tool")[1].endswith("Nothing was sent.")
