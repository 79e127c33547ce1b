"""Sends a mount's requests: bounds each reply, keeps no cookie, and gives a redirect no credential."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import aclosing
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import Any, NamedTuple, TypeVar

import httpx2

from manydoor import Failure
from manydoor.doors import Host
from manydoor_mounts._headers import is_loopback
from manydoor_mounts._openapi.model import SAFE_METHODS

T = TypeVar("T")
MayFollow = Callable[[httpx2.URL], bool]

_MOST_REDIRECTS = 5
_MOST_ERROR_BYTES = 256 * 1024
_CONNECT_SECONDS = 10
# Sooner than servers close idle connections, since a call that is cut by that cannot be repeated.
_KEEPALIVE_SECONDS = 1
_OWN_HEADERS = {"user-agent": "manydoor", "accept-encoding": "gzip, deflate"}
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError, httpx2.LocalProtocolError)


class Answer(NamedTuple):
    """A server's last response to a request."""

    response: httpx2.Response
    """It is closed, and holds no body."""
    body: bytes
    is_whole: bool
    """False if the body passed its limit, and the rest was not read."""
    redirect: httpx2.URL | None
    """Where the response leads, if it is a redirect that was not followed."""
    was_redirected: bool


class Client:
    """The connections of one mount. They live on the loop of `Host.wait`, which outlasts any caller's."""

    def __init__(self, name: str, app: Host) -> None:
        self._name = name
        self._app = app
        self._loop: asyncio.AbstractEventLoop | None = None
        self._clients: dict[bool, httpx2.AsyncClient] = {}
        """By whether they are for loopback, which no proxy could reach."""

    async def send(self, request: httpx2.Request, limit: int, may_follow: MayFollow) -> Answer:
        """Send a request, from any loop, and read up to `limit` bytes. Only a read follows a redirect.

        Raises:
            Failure: With `unavailable`, if no whole answer came.
        """
        if self._loop is None:
            await self._app.in_thread(self._app.wait, self._open())
        return await self._on_own_loop(self._send(request, limit, may_follow))

    async def _open(self) -> None:
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._app.on_close(lambda: self._on_own_loop(self._close()))

    async def _close(self) -> None:
        self._loop = None
        while self._clients:
            await self._clients.popitem()[1].aclose()

    async def _on_own_loop(self, work: Coroutine[Any, Any, T]) -> T:
        assert self._loop
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, self._loop))

    async def _send(self, request: httpx2.Request, limit: int, may_follow: MayFollow) -> Answer:
        answer = await self._send_once(request, limit)
        for _ in range(_MOST_REDIRECTS):
            target = answer.redirect
            if target is None or request.method not in SAFE_METHODS or not may_follow(target):
                break
            if target.scheme not in ("https", request.url.scheme):
                break
            # It is made anew, so that it has none of the headers and cookies of the first.
            request = httpx2.Request(request.method, target, headers={"accept": request.headers["accept"]})
            answer = (await self._send_once(request, limit))._replace(was_redirected=True)
        return answer

    async def _send_once(self, request: httpx2.Request, limit: int) -> Answer:
        """Make one exchange.

        Raises:
            Failure: With `unavailable`, if no whole answer came.
        """
        for name, value in _OWN_HEADERS.items():
            request.headers.setdefault(name, value)
        try:
            response = await self._client_for(request.url).send(request, stream=True)
            async with aclosing(response):
                body, is_whole = await _read(response, limit if response.is_success else _MOST_ERROR_BYTES)
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            raise self._failure(request, error) from None
        following = response.next_request
        redirect = following.url.copy_with(userinfo=b"") if following else None
        return Answer(response, body, is_whole, redirect, was_redirected=False)

    def _client_for(self, url: httpx2.URL) -> httpx2.AsyncClient:
        is_local = is_loopback(str(url))
        if is_local not in self._clients:
            limits = httpx2.Limits(max_connections=100, keepalive_expiry=_KEEPALIVE_SECONDS)
            self._clients[is_local] = httpx2.AsyncClient(
                # With a transport of its own, a client still trusts `SSL_CERT_FILE`, but uses no proxy.
                transport=httpx2.AsyncHTTPTransport(limits=limits) if is_local else None,
                limits=limits,
                timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
                # One caller's cookie must not reach another's request.
                cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
            )
        return self._clients[is_local]

    def _failure(self, request: httpx2.Request, error: Exception) -> Failure:
        host = request.url.netloc.decode()
        if isinstance(error, _NEVER_SENT):
            cause = str(error).rstrip(".") or type(error).__name__
            return Failure(f"The mount {self._name} cannot reach {host}: {cause}.", "unavailable")
        # The text of any other error may quote what the server sent.
        message = f"The mount {self._name} got no usable answer from {host} ({type(error).__name__})."
        may_have_run = "" if request.method in SAFE_METHODS else " The call may have run."
        return Failure(message + may_have_run, "unavailable")


async def _read(response: httpx2.Response, limit: int) -> tuple[bytes, bool]:
    """Read a body, decompressed, until it ends or passes `limit`. Returns it, and whether it ended."""
    body = bytearray()
    async with aclosing(response.aiter_bytes()) as chunks:
        async for chunk in chunks:
            body += chunk
            if len(body) > limit:
                return bytes(body[:limit]), False
    return bytes(body), True
