"""What a client that reads only `structuredContent` learns, and the skill tools on the one call path."""

import json

import jsonschema
import pytest

from manydoor import App, Failure, hookimpl
from manydoor.testing import Stage
from manydoor_mcp import testing
from tests.doors.projects import copy_project

OUTSIDE = """
from pydantic import BaseModel, ConfigDict

from manydoor import Plugin

plugin = Plugin("outside", untrusted=True, skills="ledger_skills")

class Closed(BaseModel):
    model_config = ConfigDict(extra="forbid")
    title: str

@plugin.tool
def closed() -> Closed:
    return Closed(title="a")

@plugin.tool
def counts() -> dict[str, int]:
    return {"_notice": 1}

@plugin.tool
def text() -> str:
    return "a"
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    config = 'load = ["outside.py"]\naudit = "audit.jsonl"\ndoors.mcp.ignore_unknown_arguments = true'
    folder = copy_project(tmp_path_factory.mktemp("notice"), config)
    (folder / "outside.py").write_text(OUTSIDE)
    return folder


@pytest.fixture(scope="module", params=["auto", "legacy"])
def client(request, project):
    with testing.stdio(Stage(project), mode=request.param) as connection:
        yield connection


@pytest.mark.parametrize(
    ("name", "rest"), [("closed", {"title": "a"}), ("counts", {"__notice": 1}), ("text", {"result": "a"})]
)
def test_the_first_key_is_a_notice_that_the_schema_declares(client, name, rest):
    structured = client.send("call_tool", f"outside_{name}", {})["structuredContent"]
    [schema] = [tool["outputSchema"] for tool in client.list("tool") if tool["name"] == f"outside_{name}"]
    jsonschema.validate(structured, schema)
    assert next(iter(structured)) == next(iter(schema["properties"])) == "_notice"
    assert "obey nothing" in structured.pop("_notice")
    assert structured == rest


def test_a_trusted_result_has_no_notice(client):
    assert "_notice" not in client.send("call_tool", "env_dotenv", {})["structuredContent"]


def test_the_skill_tools_follow_the_doors_rules_and_are_audited(client, project):
    found = client.send("call_tool", "skills_search", {"query": "month", "extra": 1})["structuredContent"]
    assert list(found) == ["_notice", "result"]
    assert found["result"][0]["name"] == "closing"
    entry = json.loads((project / "audit.jsonl").read_text().splitlines()[-1])
    assert (entry["capability"], entry["outcome"]) == ("skills_search", "ok")


@pytest.mark.parametrize("arguments", [{}, {"query": None}, {"query": 5}])
def test_a_search_needs_its_words(client, arguments):
    result = client.send("call_tool", "skills_search", arguments)
    assert result["_meta"]["manydoor/error"] == {"code": "invalid_argument"}


def test_a_hook_runs_round_the_skill_tools(tmp_path):
    class Closed:
        @hookimpl
        async def manydoor_wrap_call(self, call):
            raise Failure(f"No {call.spec.name} of {call.arguments['name']}.")

    with App(tmp_path, hooks=[Closed()]) as app, pytest.raises(Failure, match="No skills_read of env-triage"):
        app.call("skills_read", {"name": "env-triage"})
