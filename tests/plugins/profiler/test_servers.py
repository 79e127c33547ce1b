"""The shops under real servers."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from websockets.sync.client import connect

from manydoor import App
from tests.plugins.webapps.servers import BOOKS, SERVERS, make_project, planted, serve


@pytest.fixture(scope="module")
def shops(tmp_path_factory):
    """Start each server on first use."""
    running = {}
    with ExitStack() as stack:

        def shop(name):
            if name not in running:
                root = make_project(name.partition("-")[0], tmp_path_factory.mktemp("shop"))
                running[name] = stack.enter_context(serve(name, root))
            return running[name]

        yield shop


@pytest.fixture(params=SERVERS)
def shop(request, shops):
    return shops(request.param)


@pytest.fixture
def app(shop):
    with App(project=shop.root) as app:
        yield app


@pytest.fixture
def get(app):
    def get(reply, collector=None):
        report = app.call("profiler_get", {"id": reply.profile, "collector": collector})
        return report["detail" if collector else "findings"]

    return get


def only(*frameworks):
    return pytest.mark.parametrize(
        "shop", [name for name in SERVERS if name.startswith(frameworks)], indirect=True
    )


def test_a_request_is_described(shop, app, get):
    reply = shop.request("/count/2?page=3", headers={"User-Agent": "reader"})
    summary = app.call("profiler_get", {})["profile"]
    assert summary.items() >= {"id": reply.profile, "app": "shop", "url": "/count/2?page=3"}.items()
    assert (summary["method"], summary["status"], summary["ip"], summary["queries"]) == (
        "GET",
        200,
        "127.0.0.1",
        2,
    )
    request = get(reply, "request")
    assert request["headers"]["user-agent"] == "reader"
    assert "times" in request["route"]
    assert request["handler"].startswith("count (shop")
    assert get(reply, "response")["headers"]["content-type"] == "application/json"
    assert get(reply, "memory")["process_mb"] > 10
    events = [(event["collector"], event["count"]) for event in get(reply, "timeline")["entries"]]
    assert events == [("sql", 2), ("logs", 2)]
    assert sum(get(reply)["time_ms"].values()) == pytest.approx(summary["ms"], abs=0.05)


@only("django", "flask")
def test_a_query_from_a_template_names_the_template_line(shop, get):
    (found,) = get(shop.request("/shelf"))["repeated_queries"]
    assert (found["site"], found["via"]) == (planted(shop.root, "template"), planted(shop.root, "render"))


@only("django")
def test_the_async_django_orm_names_the_awaiting_line(shop, get):
    (found,) = get(shop.request("/async-books"))["repeated_queries"]
    assert (found["site"], found["count"]) == (planted(shop.root, "async"), BOOKS)


@only("django")
def test_an_exception_that_django_middleware_answers_is_recorded(shop, get):
    reply = shop.request("/price?polite")
    assert reply.body == b"Sorry"
    assert get(reply)["exception"]["at"] == planted(shop.root, "500")


@only("django")
def test_django_templates_cache_and_mail(shop, get):
    assert [entry["text"] for entry in get(shop.request("/shelf"), "templates")["entries"]] == ["shelf.html"]
    reply = shop.request("/notify", b"CANARYbody")
    assert [(entry["text"], entry.get("hit")) for entry in get(reply, "cache")["entries"]] == [
        ("clear", None),
        ("get greeting:?", False),
        ("set greeting:?", None),
        ("get greeting:?", True),
        ("get_many", None),
    ]
    (mail,) = get(reply, "mail")["entries"]
    assert (mail["text"], mail["to"], mail["sent"]) == ("Welcome", "reader@example.com", True)


def test_the_planted_faults_are_named(shop, get):
    assert get(shop.request("/price"))["exception"]["at"] == planted(shop.root, "500")
    (found,) = get(shop.request("/books"))["repeated_queries"]
    assert (found["site"], found["count"]) == (planted(shop.root, "n+1"), BOOKS)


def test_no_private_value_reaches_the_disk(shop, get):
    headers = {
        "Cookie": "theme=dark; visitor=CANARYcookie1",
        "Authorization": "Custom CANARYcredential",
    }
    query = "?password=CANARY+two+words&code=CANARYcode&next=/a%3Ftoken%3DCANARYnested"
    reply = shop.request(f"/signup/CANARYpath-1{query}", b"CANARYbody", headers)
    shop.request(
        "/books", headers={"X-Unheard-Of": "CANARYheader", "Referer": "http://a/reset/CANARYreferer"}
    )
    findings = get(reply)
    assert findings["exception"]["type"] == "IntegrityError"
    assert "UNIQUE constraint failed: author.name" in findings["exception"]["message"]
    assert "repeated_queries" not in findings
    assert findings["failed_calls"][0]["text"].startswith("INSERT INTO")
    assert any(entry["text"].startswith("refused: ") for entry in findings["warnings"])
    assert get(reply, "sql")["entries"][0]["text"] == "SELECT ? WHERE ? = ?"
    stored = b"".join(file.read_bytes() for file in (shop.root / ".manydoor").rglob("*") if file.is_file())
    assert b"IntegrityError" in stored
    assert b"CANARY" not in stored


def test_concurrent_requests_never_mix(shop, get):
    with ThreadPoolExecutor(8) as pool:
        replies = list(pool.map(lambda times: shop.request(f"/count/{times}"), range(1, 17)))
    for times, reply in enumerate(replies, 1):
        assert get(reply, "sql")["count"] == times
        logged = [(entry["text"], entry["count"]) for entry in get(reply, "logs")["entries"]]
        assert logged == [(f"counting to {times}", times)]


def test_a_stream_still_streams_and_is_recorded_to_its_end(shop, app):
    kind = "async stream" if shop.name == "django-uvicorn" else "stream"
    with shop.connect() as connection:
        connection.request("GET", "/" + kind.replace(" ", "-"))
        response = connection.getresponse()
        id = response.getheader("X-Manydoor-Profile")
        assert response.readline() == b"first\n"
        assert app.call("profiler_get", {"id": id})["profile"]["queries"] == 0
        (shop.root / "go").touch()
        assert response.read() == b"%d\n" % BOOKS
    (query,) = app.call("profiler_get", {"id": id})["findings"]["slowest_queries"]
    assert query["site"] == planted(shop.root, kind)
    assert len(app.call("profiler_list", {"url": "stream"})["profiles"]) == 1


def test_a_file_is_sent_whole(shop, get):
    reply = shop.request("/download")
    assert reply.body == (shop.root / planted(shop.root, "500").partition(":")[0]).read_bytes()
    assert get(reply, "response")["status"] == 200


@only("fastapi")
def test_websockets_pass_through(shop):
    with connect(f"ws://127.0.0.1:{shop.port}/echo", proxy=None) as socket:
        socket.send("hello")
        assert socket.recv() == "hello"


def test_django_records_nothing_without_debug(tmp_path):
    with serve("django-gunicorn", make_project("django", tmp_path), SHOP_DEBUG="0") as shop:
        reply = shop.request("/books")
    assert (reply.status, reply.profile) == (200, None)
    assert not (tmp_path / ".manydoor").exists()


@pytest.mark.slow
@pytest.mark.parametrize("server", ["fastapi-uvicorn", "django-uvicorn"])
def test_start_up_hooks_run_before_the_first_request(server, tmp_path):
    with serve(server, make_project(server.partition("-")[0], tmp_path)), App(project=tmp_path) as app:
        found = app.call("app_search", {"query": "/books"})
    assert found["snapshot"]["app"] == "shop"
    assert "books" in found["entries"][0]["id"]
