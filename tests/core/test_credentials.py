"""How a `Credential` is declared, filled and hidden, in process. `tests/doors/` tries each door."""

import base64
import json
from typing import Annotated, Final, Optional

import pytest
from pydantic import AfterValidator, BaseModel, Field, SecretBytes, SecretStr
from typing_extensions import TypeAliasType

from manydoor import App, Ask, Channel, Config, Context, Credential, Failure, Plugin, Spec
from manydoor.doors import GivenCredentials

KEY = Credential("X-Key")
Key = Annotated[SecretStr, KEY]
Aliased = TypeAliasType("Aliased", Key)
REQUIRED = object()


class Login(BaseModel):
    key: Key


def request(plugin, name, sent, arguments=None, config=None, **offers):
    with App(config or ".", plugins=[plugin], installed=False) as app:
        channel = Channel(credentials=GivenCredentials(sent), **offers)
        return app.wait(app.gateway().request("tool", name, arguments or {}, channel))


def taking(hint, default=REQUIRED):
    def take(key, /):
        return repr(key.get_secret_value() if hasattr(key, "get_secret_value") else key)

    take.__annotations__ = {"key": hint}
    take.__defaults__ = None if default is REQUIRED else (default,)
    plugin = Plugin("p")
    plugin.tool(reveals_secrets=True)(take)
    return plugin


@pytest.fixture(autouse=True)
def in_empty_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("X_KEY", "the-programs-own")


@pytest.mark.parametrize(
    ("hint", "default", "given", "absent"),
    [
        (Key, REQUIRED, "'1234'", None),
        ("Key", REQUIRED, "'1234'", None),
        (Aliased, REQUIRED, "'1234'", None),
        (Final[Key], REQUIRED, "'1234'", None),
        (Annotated[Key, Field(min_length=2)], REQUIRED, "'1234'", None),
        (Key | None, REQUIRED, "'1234'", "None"),
        (Optional[Aliased], None, "'1234'", "None"),  # noqa: UP045
        (Annotated[SecretStr | None, KEY], None, "'1234'", "None"),
        (Key, None, "'1234'", "None"),
        (Annotated[str, KEY], "guest", "'1234'", "'guest'"),
        (Annotated[str, KEY], Field(default_factory=lambda: "guest"), "'1234'", "'guest'"),
        (Annotated[SecretBytes, KEY], REQUIRED, "b'1234'", None),
        (Annotated[int, KEY], REQUIRED, "1234", None),
    ],
)
def test_spellings(hint, default, given, absent):
    plugin = taking(hint, default)
    reply = request(plugin, "p_take", {"x-key": " 1234\r\n"})
    assert (reply.value, reply.spec.credentials) == (given, ("X-Key",))
    assert reply.spec.input_schema["properties"] == {}
    if absent:
        assert request(plugin, "p_take", {"x-key": ""}).value == absent
    else:
        with pytest.raises(Failure, match=r"needs your credential X-Key\. From Python, pass `credentials="):
            request(plugin, "p_take", {})


@pytest.mark.parametrize(
    ("hint", "default", "advice"),
    [
        (SecretStr, KEY, "put the Credential into the hint"),
        (Annotated[SecretStr, Credential], REQUIRED, "mark the whole parameter"),
        (list[Key], REQUIRED, "mark the whole parameter"),
        (Annotated[Key, Ask("Key?")], REQUIRED, "mark the whole parameter"),
        (Annotated[Key, Credential("X-Other")], REQUIRED, "mark the whole parameter"),
        (Login, REQUIRED, "a parameter of the function, not part of a type"),
        (Annotated[str, Credential("X Key")], REQUIRED, "like a header"),
        (Annotated[str, Credential("manydoor_token")], REQUIRED, "has another job"),
        (Annotated[str, Credential("Mcp-Session-Id")], REQUIRED, "has another job"),
    ],
)
def test_mistakes(hint, default, advice):
    with pytest.raises(Failure, match=advice):
        request(taking(hint, default), "p_take", {"X-Key": "1234"})


@pytest.mark.parametrize("value", ["one\r\nX-Admin: yes", "clé-secrète", "k" * 20_000, "not-a-number"])
def test_a_bad_value_is_refused_and_not_quoted(value):
    with pytest.raises(Failure, match="The credential X-Key") as caught:
        request(taking(Annotated[int, KEY]), "p_take", {"X-Key": value})
    assert caught.value.code == "invalid_argument"
    assert value[:6] not in caught.value.message


def test_it_is_no_argument():
    with pytest.raises(Failure, match="key"):
        request(taking(Key), "p_take", {"X-Key": "1234"}, {"key": "mine"})


def test_a_spec_that_is_added_gets_only_what_it_names():
    async def handle(arguments, context):
        return sorted(context.credentials) if context.credentials else context.credential("X-Key")

    plugin = Plugin("p")
    plugin.add(Spec("tool", "add", credentials=["X-Key", "X-Other"]), handle)
    assert request(plugin, "p_add", {"x-key": "1234", "cookie": "a=b"}).value == ["X-Key"]
    with pytest.raises(Failure, match="needs your credential X-Key"):
        request(plugin, "p_add", {})


@pytest.mark.parametrize(
    ("sent", "part"),
    [
        ("Bearer marmalade", "marmalade"),
        ("Basic " + base64.b64encode(b"ada:quince").decode(), "quince"),
        ("lang=en; sid=marmalade", "marmalade"),
        ("marmalade", "MARMALADE"),
        ("Token quince", "quince"),
        ("Bearer jam+tea/toast=", "jam%2Btea%2Ftoast%3D"),
    ],
)
def test_its_parts_are_hidden_too(sent, part):
    plugin = Plugin("p")

    @plugin.tool
    def tell(
        key: Annotated[Key, AfterValidator(lambda key: SecretStr(key.get_secret_value().upper()))],
    ) -> str:
        return f"en {part} refused"

    assert request(plugin, "p_tell", {"X-Key": sent}).value == "en [redacted] refused"


def test_approval_and_the_audit_log_hide_it_even_in_an_argument(tmp_path):
    plugin, asked = Plugin("p"), []

    @plugin.tool(destructive=True)
    def drop(note: str, key: Key, ctx: Context) -> None: ...

    async def approve(questions):
        asked.extend(question.message for question in questions)
        return {questions[0].key: True}

    config = Config(tmp_path, audit="audit.jsonl")
    with pytest.raises(Failure, match="needs your credential"):
        request(plugin, "p_drop", {}, {"note": "none"}, config, ask=approve)
    request(plugin, "p_drop", {"X-Key": "marmalade"}, {"note": "use marmalade"}, config, ask=approve)
    assert asked == ['p_drop is destructive. Run it with {"note": "use [redacted]"}?']
    _, started, ended = map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines())
    assert started["ran_with"] == ended["arguments"] == {"note": "use [redacted]"}


def test_a_value_that_is_no_secret_is_shown():
    plugin = Plugin("p")

    @plugin.tool
    def link(site: Annotated[str, Credential("X-Site", secret=False)], key: Key) -> str:
        return f"{site}/browse with {key.get_secret_value()}"

    reply = request(plugin, "p_link", {"X-Site": "https://shop.example", "X-Key": "marmalade"})
    assert reply.value == "https://shop.example/browse with [redacted]"


@pytest.mark.parametrize(
    ("exposure", "is_listed"), [("process", True), ("loopback", False), ("public", False)]
)
def test_callers_with_one_name_cannot_find_each_others_tasks(tmp_path, exposure, is_listed):
    plugin = Plugin("p")

    @plugin.tool(task=True)
    def export(key: Key, ctx: Context) -> str:
        ctx.progress(1, 1, "Ada's payslips")
        raise Failure("Ada has no payslips.")

    with App(tmp_path, plugins=[plugin], installed=False) as app:
        gateway = app.gateway("rest")
        gateway.expose(exposure)
        channel = Channel(credentials=GivenCredentials({"X-Key": "marmalade"}), detach=True)
        task = app.wait(gateway.request("tool", "p_export", {}, channel)).task
        with pytest.raises(Failure, match="Ada has no payslips"):
            app.wait(gateway.tasks.wait(task.id))
        [listed] = gateway.tasks.list()
        assert listed.status == "failed"
        assert (task.id in str(listed), "Ada" in str(listed)) == (is_listed, is_listed)
