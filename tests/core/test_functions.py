"""The shapes that real functions, their parameters and their results come in."""

import asyncio
import functools
import itertools
import sqlite3
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr, model_validator
from pydantic.json_schema import SkipJsonSchema

from manydoor import App, Ask, Channel, Config, Context, Image, Plugin, hookimpl
from manydoor.doors import Limits
from manydoor.testing import Harness
from tests.doors.projects import refusal


@pytest.fixture
def plugin():
    return Plugin("shop")


class Passing:
    @hookimpl
    async def manydoor_wrap_call(self, proceed):
        return await proceed()


def test_partials_and_callable_objects_are_tools(plugin):
    def scale(by: int, value: int, lock: threading.Event) -> int:
        """Multiply."""
        return by * value

    class Double:
        async def __call__(self, value: int) -> int:
            """Multiply."""
            return 2 * value

    plugin.tool(name="partial")(functools.partial(scale, 2, lock=threading.Event()))
    plugin.tool(name="object")(Double())
    with Harness(plugin) as harness:
        for name in ("shop_partial", "shop_object"):
            assert harness.call(name, {"value": "4"}) == 8
        shown = [(tool["description"], *tool["input_schema"]["properties"]) for tool in harness.list("tool")]
    assert shown == [("Multiply.", "value")] * 2


def test_notes_stay_with_their_parameters(plugin):
    @plugin.tool
    def find(
        debug: SkipJsonSchema[bool] = False,
        start: int = Field(0, alias="from"),
        tags: list[str] = None,  # noqa: RUF013
    ):
        """Find.

        Args:
            debug: Hidden.
            start: First.
            tags: Second.
        """

    with Harness(plugin) as harness:
        members = harness.list("tool")[0]["input_schema"]["properties"]
        assert harness.call("shop_find", {"tags": None}) is None
    assert {name: one["description"] for name, one in members.items()} == {
        "from": "First.",
        "tags": "Second.",
    }


@pytest.mark.parametrize("hooks", [[], [Passing()]])
def test_a_lazy_result_is_read_off_the_event_loop(plugin, tmp_path, hooks):
    class Rows:
        def __iter__(self):
            return iter([threading.current_thread().name])

    @plugin.tool
    def lazy() -> dict[str, list[str]]:
        return {"threads": Rows()}

    @plugin.tool
    def cursor() -> list[tuple[int]]:
        return opened().execute("select 1")

    @functools.cache
    def opened():
        return sqlite3.connect(":memory:")

    plugin.tool(name="close")(lambda: opened().close())
    with App(Config(tmp_path), plugins=[plugin], hooks=hooks, installed=False) as app:
        assert app.call("shop_lazy") == {"threads": ["manydoor"]}
        assert app.call("shop_cursor") == [[1]]
        app.call("shop_close")


def test_an_endless_result_is_refused(plugin, tmp_path):
    @plugin.tool
    def generated() -> Iterator[int]:
        yield from itertools.count()

    @plugin.tool
    async def returned():
        return itertools.count()

    with App(Config(tmp_path, limits=Limits(message_bytes=1000)), plugins=[plugin], installed=False) as app:
        assert [refusal(app.call, name)[0] for name in ("shop_generated", "shop_returned")] == [
            "too_large"
        ] * 2


def test_a_validator_that_exits_costs_one_call(plugin, caplog):
    class Query(BaseModel):
        @model_validator(mode="after")
        def leave(self):
            sys.exit(3)

    @plugin.tool
    def find(query: Query) -> None: ...

    with Harness(plugin) as harness:
        assert "raised SystemExit" in refusal(harness.call, "shop_find", {"query": {}})[1]
    assert "in leave" in caplog.text
    assert "in serve" not in caplog.text


def test_settings_that_cannot_be_made_spare_the_listing():
    plugin = Plugin("shop", settings=threading.Event)
    plugin.tool(name="ping")(lambda: 1)
    with Harness(plugin, settings={"size": 1}) as harness:
        assert "settings of shop cannot be made" in harness.app.catalog.plugins()[0].problems[0]


class Card(BaseModel):
    holder: str
    digits: SecretStr


@pytest.mark.parametrize("card", [{"holder": "Ada", "digits": "4242"}, '{"holder": "Ada", "digits": "4242"}'])
def test_what_is_typed_as_secret_is_neither_shown_nor_audited(plugin, tmp_path, card):
    @plugin.tool(destructive=True)
    def pay(card: Card, code: Annotated[SecretStr, Ask("Code?")], note: str) -> None: ...

    asked = []

    async def ask(questions):
        asked.append(questions[0].message)
        return {"code": "7319", "manydoor.approve": True}

    with App(Config(tmp_path, audit="audit"), plugins=[plugin], installed=False) as app:
        app.wait(app.gateway().request("tool", "shop_pay", {"card": card, "note": "rent"}, Channel(ask=ask)))
    for text in (asked[-1], (tmp_path / "audit").read_text().partition("arguments")[2]):
        assert ("rent" in text, "4242" in text, "7319" in text) == (True, False, False)


def test_a_whole_number_never_loses_digits(plugin):
    @plugin.tool
    def echo(whole: int = 0, real: float = 0) -> list:
        return [whole, real]

    with Harness(plugin) as harness:
        assert harness.call("shop_echo", {"whole": "1e3", "real": 1e30}) == [1000, 1e30]
        for value in ("9007199254740993.0", 9007199254740993.0):
            assert "would lose digits" in refusal(harness.call, "shop_echo", {"whole": value})[1]


def test_an_embedded_call_is_never_left_waiting(plugin, tmp_path):
    app = App(Config(tmp_path, limits=Limits(grace_seconds=0.01)), plugins=[plugin], installed=False)
    running = threading.Event()

    @plugin.tool
    async def hang() -> None:
        running.set()
        await asyncio.Event().wait()

    @plugin.tool
    async def nested() -> None:
        app.call("shop_hang")

    with ThreadPoolExecutor(1) as threads, app:
        assert "RuntimeError" in refusal(app.call, "shop_nested")[1]
        waiting = threads.submit(refusal, app.call, "shop_hang")
        assert running.wait(20)
    assert waiting.result()[0] == "cancelled"


def test_log_levels_are_the_four_that_doors_know(plugin):
    @plugin.tool
    def talk(ctx: Context) -> None:
        for level in ("INFO", "warn", "critical"):
            ctx.log("", level)

    with Harness(plugin) as harness:
        harness.call("shop_talk")
    assert [level for level, _ in harness.logs] == ["info", "warning", "error"]


def test_a_query_may_not_repeat_a_value_or_run_on(plugin):
    @plugin.resource("shop://{id}{?tag}")
    def tagged(id: int, tag: str = "") -> str: ...

    with Harness(plugin) as harness:
        for uri in ("shop://1?tag=a&tag=b", "shop://1?id=2"):
            assert "twice" in refusal(harness.read, uri)[1]
        assert "over 8192 characters" in refusal(harness.read, "shop://1?tag=" + "a" * 8192)[1]


@pytest.mark.parametrize("data", ["chart.png", Path("chart.png")])
def test_an_image_is_not_its_path(data):
    with pytest.raises(TypeError, match="read_bytes"):
        Image(data)


def test_a_fields_description_comes_before_the_docstrings():
    plugin = Plugin("shop")

    @plugin.tool
    def find(
        key: Annotated[str, Field(description="Such as PROJ-1.")],
        limit: int = Field(5, description="At most 50."),
        start: int = Field(0, ge=0),
    ):
        """Find.

        Args:
            key: The key.
            limit: The limit.
            start: The start.
        """

    with Harness(plugin) as harness:
        members = harness.list("tool")[0]["input_schema"]["properties"]
    assert [member["description"] for member in members.values()] == [
        "Such as PROJ-1.",
        "At most 50.",
        "The start.",
    ]
