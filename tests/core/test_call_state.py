"""State that is opened for each call, and what shared state may not be given."""

import asyncio
import queue
import threading
from collections.abc import AsyncIterator, Iterator
from typing import Annotated

import pytest
from pydantic import SecretStr

from manydoor import App, Channel, Context, Credential, Failure, Plugin
from manydoor.doors import GivenCredentials

Key = Annotated[SecretStr, Credential("X-Key")]


class Pool(list):
    pass


class Login(str):
    pass


class Session(list):
    pass


@pytest.fixture
def plugin():
    return Plugin("p")


@pytest.fixture
def call(plugin, tmp_path):
    with App(tmp_path, plugins=[plugin], installed=False) as app:

        def call(name, sent=None, **offers):
            channel = Channel(credentials=GivenCredentials(sent or {}), **offers)
            return app.wait(app.gateway().request("tool", name, {}, channel))

        yield call


@pytest.fixture(params=["sync", "async"])
def events(request, plugin):
    """Declares a `Session` for each call. It notes how it ends, and swallows or translates errors."""
    events = Pool()
    events.closed = threading.Event()

    @plugin.state
    def pool() -> Pool:
        return events

    @plugin.state(per_call=True)
    def login(key: Key, pool: Pool) -> Login:
        pool.append("login")
        return Login(key.get_secret_value()[::-1])

    def end(error):
        events.append(type(error).__name__ if error else "commit")
        events.closed.set()
        if isinstance(error, LookupError):
            raise Failure(f"No {error.args[0]}.", "not_found")

    def session(login: Login) -> Iterator[Session]:
        try:
            yield Session([login])
        except BaseException as error:
            end(error)
        else:
            end(None)

    async def async_session(login: Login) -> AsyncIterator[Session]:
        try:
            yield Session([login])
        except BaseException as error:
            end(error)
        else:
            end(None)

    plugin.state(per_call=True)(session if request.param == "sync" else async_session)
    return events


def test_each_call_gets_its_own_and_opens_each_piece_once(plugin, events, call):
    @plugin.tool
    def who(session: Session, login: Login) -> list[str]:
        return [*session, login, login[::-1]]

    reply = call("p_who", {"X-Key": "marmalade"})
    assert reply.value == ["edalamram", "edalamram", "[redacted]"]
    assert (reply.spec.credentials, reply.spec.input_schema["properties"]) == (("X-Key",), {})
    assert call("p_who", {"X-Key": "quince"}).value[0] == "ecniuq"
    with pytest.raises(Failure, match="needs your credential X-Key"):
        call("p_who")
    assert events == ["login", "commit"] * 2


@pytest.mark.parametrize(
    ("error", "message"), [(KeyError("marmalade"), r"No \[redacted\]\."), (ValueError(), "raised ValueError")]
)
def test_an_error_reaches_the_yield_and_cannot_be_swallowed(plugin, events, call, error, message):
    @plugin.tool
    def fail(session: Session) -> None:
        raise error

    with pytest.raises(Failure, match=message):
        call("p_fail", {"X-Key": "marmalade"})
    assert events == ["login", type(error).__name__]


def test_it_stays_open_while_a_stream_runs(plugin, events, call):
    @plugin.tool
    def follow(session: Session) -> Iterator[int]:
        yield 1
        events.append("last item")

    async def take(reply):
        pass

    call("p_follow", {"X-Key": "marmalade"}, items=take)
    assert events == ["login", "last item", "commit"]


def cancel_call(plugin, root, started, then):
    async def cancel():
        async with App(root, plugins=[plugin], installed=False) as app:
            channel = Channel(credentials=GivenCredentials({"X-Key": "marmalade"}))
            running = asyncio.create_task(app.gateway().request("tool", "p_hang", {}, channel))
            await asyncio.to_thread(started.wait, 30)
            running.cancel()
            await asyncio.wait([running])
            return await asyncio.to_thread(then)

    return asyncio.run(cancel())


def test_it_closes_when_the_call_is_cancelled(plugin, events, tmp_path):
    started = threading.Event()

    @plugin.tool
    async def hang(session: Session) -> None:
        started.set()
        await asyncio.Event().wait()

    cancel_call(plugin, tmp_path, started, lambda: events.closed.wait(30))
    assert events == ["login", "CancelledError"]


def test_what_opens_after_a_cancellation_still_closes(plugin, tmp_path):
    started, may_open, endings = threading.Event(), threading.Event(), queue.Queue()

    @plugin.state(per_call=True)
    def session() -> Iterator[Session]:
        started.set()
        may_open.wait(30)
        try:
            yield Session()
        except BaseException as error:
            endings.put(type(error))
            raise

    @plugin.tool
    async def hang(session: Session) -> None:
        await asyncio.Event().wait()

    def let_it_open():
        may_open.set()
        return endings.get(timeout=30)

    assert cancel_call(plugin, tmp_path, started, let_it_open) is asyncio.CancelledError


@pytest.mark.parametrize("hint", [Key, Login])
def test_shared_state_cannot_take_what_belongs_to_one_caller(plugin, call, hint):
    @plugin.state(per_call=True)
    def login() -> Login: ...

    @plugin.state
    def pool(mine: hint) -> Pool: ...

    @plugin.tool
    def use(pool: Pool) -> None: ...

    with pytest.raises(Failure, match=r"share one caller's mine\. Use @plugin.state\(per_call=True\)"):
        call("p_use", {"X-Key": "marmalade"})


def test_the_context_of_shared_state_has_no_credentials(plugin, call):
    @plugin.state
    def pool(ctx: Context) -> Pool:
        with pytest.raises(KeyError, match="Shared state is given none"):
            ctx.credential("X-Key")
        return Pool(ctx.credentials.values())

    @plugin.tool
    def use(pool: Pool, key: Key, ctx: Context) -> list[int]:
        return [len(pool), len(ctx.credentials)]

    assert call("p_use", {"X-Key": "marmalade"}).value == [0, 1]
