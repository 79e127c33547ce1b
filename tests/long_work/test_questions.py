"""`ctx.ask`, in the core and through each door that can reach a person."""

import asyncio
import json
from contextlib import contextmanager
from functools import partial

import httpx
import mcp_types as types
import pytest

import manydoor
from manydoor import App, Channel, Config, Context, Failure, Plugin
from manydoor.doors import Parking
from manydoor.testing import Harness
from manydoor_mcp import testing as mcp_testing
from tests.adapters.cli.test_terminal import on_terminal
from tests.doors.projects import refusal
from tests.long_work.jobs import plugin
from tests.long_work.projects import lines_of, make_project

ANSWERS = {
    "Go on?": {"answer": True},
    "How many?": {"answer": 3},
    "Release where?": {"region": "us", "day": "2027-01-31"},
    "Sure?": {"answer": True},
    "The code?": {"answer": "teacakes42"},
}
RELEASE = {"region": "us", "replicas": 1, "day": "2027-01-31"}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("questions"))


@pytest.fixture(scope="module")
def app(stage):
    with App(Config(stage.project), plugins=[plugin], installed=False) as app:
        yield app


async def person(form):
    return ANSWERS.get(form.message.removeprefix("The mount up asks: "))


def call(host, name, elicit=person, **arguments):
    return host.wait(host.gateway().request("tool", name, arguments, Channel(elicit=elicit))).value


def check_questions(ask, trace, prefix=""):
    """What must hold wherever a person can be reached."""
    assert ask(f"{prefix}jobs_confirm", trace=str(trace)) == "3 more"
    assert lines_of(trace) == ["ran"]
    assert ask(f"{prefix}jobs_release") == RELEASE
    assert ask(f"{prefix}jobs_optional") == "nobody"
    assert ask(f"{prefix}jobs_sign_in") == "signed in with [redacted]"
    assert ask(f"{prefix}jobs_deploy") == "1 in us"


def test_sync_and_async_tools_ask_and_run_once(app, tmp_path):
    check_questions(partial(call, app), tmp_path / "trace")


def test_the_timeout_pauses_while_the_person_thinks(app):
    async def slow(form):
        await asyncio.sleep(0.7)
        return await person(form)

    assert call(app, "jobs_release", slow) == RELEASE


def test_the_timeout_runs_again_after_the_answer():
    slow = Plugin("slow")

    @slow.tool(timeout=0.2)
    async def think(ctx: Context) -> None:
        await ctx.ask("Go on?", bool)
        await asyncio.sleep(30)

    with Harness(slow, answers={"Go on?": True}) as harness:
        assert refusal(harness.call, "slow_think")[0] == "timeout"


def test_a_wrong_answer_is_asked_for_again_and_then_given_up(app):
    seen = []

    async def stubborn(form):
        seen.append(form.message)
        return {"region": "eu", "replicas": "0" if len(seen) < limit else "2"}

    limit = 2
    assert call(app, "jobs_release", stubborn)["replicas"] == 2
    assert (
        seen[1] == "That does not fit: replicas: Input should be greater than or equal to 1. Release where?"
    )
    limit = 99
    with pytest.raises(Failure, match="That does not fit"):
        call(app, "jobs_release", stubborn)


def test_a_question_is_redacted_and_the_marker_is_no_answer():
    asking = Plugin("asking")
    seen = []

    @asking.tool
    def keep(ctx: Context) -> str:
        return ctx.ask("Keep password=hunter2x?")

    async def echo(form):
        seen.append(form.message)
        return {"answer": form.message}

    with Harness(asking) as harness, pytest.raises(Failure, match="marker of a hidden secret"):
        call(harness.app, "asking_keep", echo)
    assert "hunter2x" not in str(seen)


def test_an_ask_that_is_not_awaited_is_no_yes():
    careless = Plugin("careless")

    @careless.tool
    async def drop(ctx: Context) -> bool:
        return bool(ctx.ask("Drop it?", bool))

    with Harness(careless) as harness:
        assert "await ctx.ask" in refusal(harness.call, "careless_drop")[1]


def test_giving_up_frees_the_thread_that_waits(app, tmp_path):
    async def give_up():
        asked = asyncio.Event()

        async def never(form):
            asked.set()
            await asyncio.Future()

        request = app.gateway().request(
            "tool", "jobs_confirm", {"trace": str(tmp_path / "t")}, Channel(elicit=never)
        )
        running = asyncio.create_task(request)
        await asked.wait()
        running.cancel()
        async with asyncio.timeout(20):
            while not app.runtime.runner.reopen():
                await asyncio.sleep(0.01)
        return running.cancelled()

    assert app.wait(give_up())


def test_items_arrive_before_the_question_that_follows_them(app):
    seen = []

    async def take(reply):
        seen.extend(reply.value)

    async def answer(form):
        seen.append(form.message)
        return {"answer": "Ada"}

    app.wait(app.gateway().request("tool", "jobs_interview", {}, Channel(items=take, elicit=answer)))
    assert seen == ["before", "Which name?", "Ada"]


def test_a_parked_call_is_its_callers_alone_and_one_caller_cannot_park_many(app):
    request = partial(app.gateway().request, "tool", "jobs_optional", {})

    async def park():
        parking = Parking()
        first, *others = [await parking.run(request, Channel()) for _ in range(32)]
        assert (await parking.run(request, Channel())).value == "nobody"
        answers = {first.forms[0].key: {"answer": "Ada"}}
        with pytest.raises(Failure, match="not waiting here"):
            await parking.resume(first.ticket, answers, Channel(manydoor.Caller("other")))
        assert (await parking.resume(first.ticket, answers, Channel())).value == "Ada"
        with pytest.raises(Failure, match="not run again"):
            await parking.resume(first.ticket, answers, Channel())
        for parked in others:
            await parking.resume(parked.ticket, {parked.forms[0].key: None}, Channel())

    app.wait(park())


def test_a_terminal_asks(stage, tmp_path):
    words = ["jobs_confirm", "--trace", str(tmp_path / "trace")]
    status, screen = on_terminal(
        stage, words, ("Go on? [y/N]", "y"), ("How many? (int)", "x"), ("not fit", "4")
    )
    assert (status, screen.splitlines()[-1]) == (0, "4 more")


@pytest.mark.slow
def test_a_terminal_fills_in_the_forms_of_a_task(stage):
    dialogue = [("region", "eu"), ("replicas", ""), ("day", ""), ("Sure?", "y")]
    status, screen = on_terminal(stage, ["jobs_deploy"], *dialogue)
    assert (status, screen.splitlines()[-1]) == (0, "1 in eu")


async def mcp_person(context, params):
    fields = ANSWERS.get(params.message.removeprefix("The mount up asks: "))
    return (
        types.ElicitResult(action="accept", content=fields)
        if fields
        else types.ElicitResult(action="decline")
    )


@contextmanager
def mcp_client(stage, transport, mode):
    options = {"mode": mode, "elicitation_callback": mcp_person}
    if transport == "stdio":
        with mcp_testing.stdio(stage, **options) as connection:
            yield connection
        return
    with stage.serve("mcp-http=127.0.0.1:0") as server:
        url = f"http://{server.addresses['mcp-http']}/mcp"
        with mcp_testing.dial(url, server.token, **options) as connection:
            yield connection


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_mcp_asks_in_both_eras(stage, tmp_path, transport, mode):
    with mcp_client(stage, transport, mode) as connection:
        check_questions(
            lambda name, **given: connection.request("tool", name, given).value, tmp_path / "trace"
        )


@pytest.mark.slow
@pytest.mark.parametrize("config", ["", "plugins.jobs.isolate = true"])
def test_the_python_client_asks_over_rest(tmp_path, config):
    stage = make_project(tmp_path, config)
    with (
        stage.serve("rest=127.0.0.1:0") as server,
        manydoor.connect(server.addresses["rest"], token=server.token) as client,
    ):
        check_questions(partial(call, client), tmp_path / "trace")
        code, message = refusal(call, client, "jobs_interview")
        assert (code, message) == (
            "failed",
            "jobs_interview asked 'Which name?', and got no answer. The person declined.",
        )


def test_rest_asks_by_a_retry_that_reaches_the_running_call(stage):
    with stage.serve("rest=127.0.0.1:0", "--no-auth") as server:
        post = partial(
            httpx.post, f"http://{server.addresses['rest']}/v1/tools/jobs_interview", trust_env=False
        )
        lines = {"accept": "application/x-ndjson", "manydoor-ask": "true"}
        item, asked = map(json.loads, post(headers=lines).text.splitlines())
        (form,) = asked["forms"]
        assert (item, form["message"]) == ({"item": "before"}, "Which name?")
        retry = lines | {
            "manydoor-retry": asked["retry"],
            "manydoor-answers": f'{{"{form["key"]}": {{"answer": "Ada"}}}}',
        }
        assert post(headers=retry).text == '{"item":"Ada"}\n{"result":[]}\n'
        assert post(headers=retry).status_code == 404
