"""The client's HTTP connections. It follows no redirect, uses no proxy, and sends no request twice."""

import contextlib
import http.client
import re
import selectors
import socket
import ssl
import threading
import time
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from manydoor import Failure
from manydoor.access import is_loopback
from manydoor.doors import checked_credential, credential_header

_CONNECT_SECONDS = 20
_MOST_IDLE = 32
# A call that meets a connection as the server closes it is lost. Uvicorn's own default is to close after 5 s.
_LONGEST_IDLE_SECONDS = 4
_VISIBLE_ASCII = re.compile(r"[!-~]*")
_HEADER_NAME = re.compile(r"[\w.-]+", re.ASCII)
_URL_FORMS = "Write https://HOST/PATH, http://HOST:PORT or unix:PATH, with no user, query or fragment."


class Link:
    """Where a server is, the token for it, and the connections to it. Any thread may use it.

    Raises:
        Failure: The URL or the token is malformed, or the token would cross a network in the clear.
    """

    def __init__(self, url: str, token: str, *, allow_http: bool, tls: ssl.SSLContext | None) -> None:
        if not _VISIBLE_ASCII.fullmatch(token):
            raise Failure("The token must be ASCII, with no spaces.", "invalid_argument")
        self.url = url
        self.headers = {"authorization": f"Bearer {token}"} if token else {}
        self._socket_path = None
        if url.lower().startswith("unix:"):
            self._socket_path = url[len("unix:") :].removeprefix("//")
            url = "http://localhost"
        is_secure, self._host, self._port, self.root = _split(url)
        self._may_send_secrets = is_secure or allow_http or is_loopback(self._host)
        if token:
            self._check_may_send("the token")
        self._tls = (tls or ssl.create_default_context()) if is_secure else None
        self._lock = threading.Lock()
        self._idle: list[tuple[http.client.HTTPConnection, float]] = []
        self.exchanges: set[Exchange] = set()
        """Those that hold a connection."""

    def credential_headers(self, credentials: Mapping[str, str | None]) -> dict[str, str]:
        """The headers that carry these credentials, without those that are empty.

        Raises:
            Failure: One is malformed, or would cross a network in the clear.
        """
        headers = {}
        for name, given in credentials.items():
            if not _HEADER_NAME.fullmatch(name):
                raise Failure("Name each credential like a header, such as X-Api-Key.", "invalid_argument")
            if value := checked_credential(name, given):
                self._check_may_send(f"the credential {name}")
                headers[credential_header(name).lower()] = value
        return headers

    def take(self, seconds: float | None) -> http.client.HTTPConnection:
        """An idle connection that is still open, or a new one. Raises `OSError` if none can be made."""
        with self._lock:
            while self._idle:
                connection, since = self._idle.pop()
                if time.monotonic() - since < _LONGEST_IDLE_SECONDS and not _is_readable(connection.sock):
                    return connection
                connection.close()
        return self._connect(min(seconds or _CONNECT_SECONDS, _CONNECT_SECONDS))

    def give_back(self, connection: http.client.HTTPConnection) -> None:
        """Keep a connection whose response has been read to its end."""
        with self._lock:
            if connection.sock and len(self._idle) < _MOST_IDLE:
                self._idle.append((connection, time.monotonic()))
            else:
                connection.close()

    def close(self) -> None:
        """Close the idle connections, and abort the exchanges in flight."""
        for exchange in list(self.exchanges):
            exchange.abort()
        with self._lock:
            while self._idle:
                connection, _ = self._idle.pop()
                connection.close()

    def _check_may_send(self, secret: str) -> None:
        if not self._may_send_secrets:
            raise Failure(
                f"{self._host} is not loopback, so {secret} would cross the network in the clear. Use "
                "https, or accept that with --allow-http (`allow_http=True` in Python).",
                "invalid_argument",
            )

    def _connect(self, seconds: float) -> http.client.HTTPConnection:
        connection: http.client.HTTPConnection
        if self._tls:
            connection = http.client.HTTPSConnection(
                self._host, self._port, timeout=seconds, context=self._tls
            )
        else:
            connection = http.client.HTTPConnection(self._host, self._port, timeout=seconds)
        try:
            if self._socket_path is None:
                connection.connect()
            else:
                connection.sock = socket.socket(socket.AF_UNIX)
                connection.sock.settimeout(seconds)
                connection.sock.connect(self._socket_path)
        except OSError:
            connection.close()
            raise
        return connection


class Exchange:
    """One request and its response. Its methods block, apart from `abort`, which any thread may call.

    Args:
        link: The server.
        seconds: How long the server may be silent; None for any time.
    """

    response: http.client.HTTPResponse
    """Set by `send`."""

    def __init__(self, link: Link, seconds: float | None) -> None:
        self._link = link
        self._seconds = seconds
        self._lock = threading.Lock()
        self._connection: http.client.HTTPConnection | None = None
        self._socket: socket.socket | None = None
        self.is_aborted = False

    def send(self, path: str, headers: Mapping[str, str], body: bytes | None) -> None:
        """Send a GET, or a POST of `body`, and wait for the response's headers.

        Raises:
            Failure: The server cannot be reached, so nothing was sent.
            ConnectionAbortedError: `abort` came first.
            OSError: The connection was lost or went silent.
            http.client.HTTPException: The same, or the answer is not HTTP.
        """
        link = self._link
        try:
            connection = link.take(self._seconds)
        except OSError as error:
            cause = str(error.strerror or error).rstrip(".")
            raise Failure(f"Cannot reach {link.url}: {cause}. Nothing was sent.", "unavailable") from None
        with self._lock:
            # The connection forgets its socket when a response says that it is the last.
            self._connection, self._socket = connection, connection.sock
            link.exchanges.add(self)
            if self.is_aborted:
                raise ConnectionAbortedError
        connection.sock.settimeout(self._seconds)
        method = "GET" if body is None else "POST"
        with contextlib.suppress(ConnectionError):  # A server may refuse a large body before it has it all.
            connection.request(method, link.root + path, body, {**link.headers, **headers})
        self.response = connection.getresponse()

    def close(self, *, is_complete: bool = False) -> None:
        """Let the connection go. It is used again only if the response was read to its end."""
        with self._lock:
            connection, self._connection, self._socket = self._connection, None, None
        self._link.exchanges.discard(self)
        if hasattr(self, "response"):
            self.response.close()
        if connection and is_complete and not self.is_aborted:
            self._link.give_back(connection)
        elif connection:
            connection.close()

    def abort(self) -> None:
        """Disconnect, which cancels the call on the server, and wakes the thread that waits for it."""
        with self._lock:
            self.is_aborted = True
            if self._socket:
                with contextlib.suppress(OSError):  # TLS's own `shutdown` is not safe beside a read.
                    socket.socket.shutdown(self._socket, socket.SHUT_RDWR)


def path_of(collection: str, name: str | None = None) -> str:
    """The path of a collection, such as `tools`, or of one of its members.

    Raises:
        Failure: The name is one that a URL would take for the collection itself, or for its parent.
    """
    if name is None:
        return f"/v1/{collection}"
    if not name.strip("./"):
        raise Failure(f"None of the {collection} is called {name!r}.", "not_found")
    return f"/v1/{collection}/{quote(name, safe='', errors='replace')}"


def _split(url: str) -> tuple[bool, str, int, str]:
    """Whether a URL is `https`, and its host, port and path.

    Raises:
        Failure: It is malformed. The message does not quote it, since it may hold a password.
    """
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        host = (parts.hostname or "").encode("idna").decode()
        has_extras = "@" in parts.netloc or parts.query or parts.fragment
        if parts.scheme in ("http", "https") and host and _VISIBLE_ASCII.fullmatch(host) and not has_extras:
            is_secure = parts.scheme == "https"
            default_port = http.client.HTTPS_PORT if is_secure else http.client.HTTP_PORT
            return is_secure, host, parts.port or default_port, quote(parts.path.rstrip("/"), safe="/%")
    except ValueError:
        pass
    raise Failure(f"That is not a server's URL. {_URL_FORMS}", "invalid_argument")


def _is_readable(idle: socket.socket) -> bool:
    """On an idle connection, anything to read means that the server has closed it."""
    with selectors.DefaultSelector() as selector:
        selector.register(idle, selectors.EVENT_READ)
        return bool(selector.select(0))
