"""The REST door as curl sees it."""

import json
import socket

import pytest

from manydoor.doors import STATUS
from tests.doors.project.guarded import SECRET
from tests.waiting import eventually

STREAM = {"accept": "application/x-ndjson"}
ANN = {"authorization": "Bearer the-token-of-ann"}
ASK = {"manydoor-ask": "true"}
APPROVE = "manydoor.approve"


def lines(response):
    assert response.headers["content-type"] == "application/x-ndjson"
    return [json.loads(line) for line in response.text.splitlines()]


def audited(stage):
    entries = map(json.loads, (stage.project / "audit.jsonl").read_text().splitlines())
    return [(entry["door"], entry["capability"], entry["outcome"]) for entry in entries]


def test_arguments_in_the_query_are_refused_and_not_dropped(web):
    response = web.post("/v1/tools/kinds_add?b=5", json={"a": 1})
    assert (response.status_code, "takes no query" in response.text) == (400, True)


def test_a_call_needs_no_content_type_and_no_body(web):
    assert web.post("/v1/tools/kinds_add", content='{"a": 1}').text == '{"result":3}\n'
    assert web.post("/v1/tools/desk_who").json() == {"result": "token"}


def test_each_code_has_its_status(web):
    for code, status in STATUS.items():
        response = web.post("/v1/tools/kinds_fail", json={"code": code})
        assert response.status_code == status.http
        assert response.json() == {"error": {"code": code, "message": "Try another way."}}


@pytest.mark.parametrize(
    ("request_line", "options", "status"),
    [
        ("GET /", {}, 404),
        ("POST /v1/tools/kinds_a/b", {}, 404),
        ("GET /v1/skills/nothing", {}, 404),
        ("GET /v1/skills?query=books&limit=many", {}, 400),
        ("POST /v1/tools", {}, 405),
        ("GET /v1/resources/read", {}, 405),
        ("DELETE /v1/tools/kinds_add", {}, 405),
        ("POST /v1/tools/desk_who", {"content": "{"}, 400),
        ("POST /v1/tools/desk_who", {"content": "[]"}, 400),
        ("POST /v1/resources/read", {"json": {"url": "kinds://logo"}}, 400),
        ("POST /v1/tools/desk_who", {"headers": {"manydoor-timeout": "nan"}}, 400),
        ("POST /v1/tools/desk_wait", {"json": {"marker": "a"}, "headers": {"manydoor-timeout": "0.01"}}, 504),
        ("GET /openapi.json", {"headers": {"authorization": ""}}, 401),
        ("POST /v1/tools/kinds_add", {"headers": ANN}, 403),
    ],
)
def test_a_wrong_request_gets_an_error_document(web, request_line, options, status):
    response = web.request(*request_line.split(), **options)
    assert response.status_code == status
    assert response.json()["error"].keys() == {"code", "message"}
    assert ("allow" in response.headers) == (status == 405)
    assert ("www-authenticate" in response.headers) == (status == 401)


def test_a_body_that_cannot_be_read_is_audited(web, stage):
    web.post("/v1/tools/desk_dial", content="{")
    assert ("rest", "desk_dial", "invalid_argument") in audited(stage)


def test_a_caller_is_shown_only_what_it_may_use(web):
    names = {tool["name"] for tool in web.get("/v1/tools", headers=ANN).json()["tools"]}
    assert {name.partition("_")[0] for name in names} == {"desk", "project"}
    paths = web.get("/openapi.json", headers=ANN).json()["paths"]
    assert {path.removeprefix("/v1/tools/") for path in paths if path.startswith("/v1/tools/")} == names
    assert [plugin["name"] for plugin in web.get("/v1/plugins", headers=ANN).json()["plugins"]] == ["desk"]
    assert web.get("/v1/skills/closing", headers=ANN).status_code == 403


def test_events_come_redacted_before_the_outcome(web):
    response = web.post("/v1/tools/guarded_leak", json={"way": "failure"}, headers=STREAM)
    assert [next(iter(line)) for line in lines(response)] == ["progress", "log", "error"]
    assert SECRET not in response.text


def test_a_stream_with_no_events_keeps_its_status(web):
    response = web.post("/v1/tools/kinds_add", headers=STREAM)
    assert (response.status_code, len(lines(response))) == (400, 1)


@pytest.mark.parametrize("accept", ["json", "x-ndjson"])
def test_a_disconnect_cancels_the_call(web, stage, token, accept):
    body = json.dumps({"marker": accept})
    head = f"host: localhost\r\nauthorization: Bearer {token}\r\naccept: application/{accept}"
    request = f"POST /v1/tools/desk_wait HTTP/1.1\r\n{head}\r\ncontent-length: {len(body)}\r\n\r\n{body}"
    with socket.create_connection((web.base_url.host, web.base_url.port)) as link:
        link.sendall(request.encode())
        eventually((stage.project / f"{accept}.started").exists)
        assert not (stage.project / f"{accept}.ended").exists()
    eventually((stage.project / f"{accept}.ended").exists)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": "https://other.example", "content-type": "application/json"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://localhost:3000", "content-type": "text/plain"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"host": "other.example"}, 421),
        ({"origin": "https://app.example", "content-type": "application/json"}, 200),
    ],
)
def test_only_a_named_origin_can_call_from_a_page(web, headers, status):
    assert web.post("/v1/tools/desk_who", content="{}", headers=headers).status_code == status


def test_a_page_on_another_port_fails_its_preflight(web):
    headers = {"origin": "http://localhost:3000", "access-control-request-method": "POST"}
    assert "access-control-allow-origin" not in web.options("/v1/tools/desk_who", headers=headers).headers


class TestRetries:
    @pytest.fixture(autouse=True)
    def prepare(self, web, stage):
        self.web, self.moved = web, stage.project / "moved"
        self.moved.write_text("")

    def move(self, retry=None, answers=None, name="desk_move", source="a", headers=ASK):
        if retry:
            headers = headers | {"manydoor-retry": retry, "manydoor-answers": json.dumps(answers)}
        return self.web.post(f"/v1/tools/{name}", json={"source": source}, headers=headers)

    def approval(self):
        return self.move(self.move().json()["retry"], {"target": "b"}).json()["retry"]

    def test_a_caller_that_did_not_offer_to_answer_is_told_how(self, web):
        response = web.post("/v1/tools/ledger_wipe")
        assert (response.status_code, "questions" in response.json()) == (403, False)
        assert "`Manydoor-Ask: true`" in response.json()["error"]["message"]
        assert "questions" in web.post("/v1/tools/ledger_wipe", headers={"Manydoor-Ask": "True"}).json()

    def test_the_values_are_asked_and_then_the_approval(self):
        first = self.move()
        question = {"key": "target", "message": "Where to?", "schema": {"type": "string"}}
        assert (first.status_code, first.json()["questions"]) == (400, [question])
        second = self.move(first.json()["retry"], {"target": "b", APPROVE: True})  # It was not asked for yet.
        assert second.status_code == 403
        assert '"target": "b"' in second.json()["questions"][0]["message"]
        assert self.move(second.json()["retry"], {"target": "b", APPROVE: True}).json() == {
            "result": "a to b"
        }
        assert self.moved.read_text() == "a b\n"

    @pytest.mark.parametrize(
        "change",
        [
            {"source": "other"},
            {"name": "ledger_wipe"},
            {"headers": ANN},
            {"answers": {"target": "other", APPROVE: True}},
            {"answers": []},
        ],
    )
    def test_an_approval_holds_for_nothing_else(self, change):
        response = self.move(self.approval(), **{"answers": {"target": "b", APPROVE: True}} | change)
        assert (response.status_code, self.moved.read_text()) == (400, "")

    def test_no_part_of_a_retry_can_be_changed(self):
        _, expiry, signature = self.move().json()["retry"].split(".")
        later = self.approval().replace(".", ".9", 1)
        for forged in (f"approval.{expiry}.{signature}", later, "approval", ".."):
            assert self.move(forged, {"target": "b", APPROVE: True}).status_code == 400
        assert self.moved.read_text() == ""

    @pytest.mark.parametrize("answer", [False, "true", 1])
    def test_only_true_approves(self, answer):
        response = self.move(self.approval(), {"target": "b", APPROVE: answer})
        assert (response.status_code, self.moved.read_text()) == (403, "")
        assert "questions" not in response.json()
