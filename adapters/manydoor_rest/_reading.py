"""Reads the server's responses, and turns all that is not a result into a `Failure`."""

import http.client
import json
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from manydoor import Failure
from manydoor.access import RateLimited, Unauthenticated
from manydoor.doors import STATUS, CutReply
from manydoor_rest._link import Exchange, Link
from manydoor_rest._wire import JSON, NDJSON

Json = dict[str, Any]

_LONGEST_LINE = 1024 * 1024 * 1024
_LONGEST_QUOTED = 200
_SUCCESSES = (http.HTTPStatus.OK, http.HTTPStatus.ACCEPTED)
_MAY_HAVE_RUN = "The call may have run, so it was not repeated."


class _RemoteCut(CutReply):
    """A `CutReply` as the server worded it."""

    def __init__(self, document: Json) -> None:
        Failure.__init__(self, document["error"]["message"], "too_large")
        self.id, self.size, self.offset = (document["cut"][key] for key in ("id", "size", "offset"))
        self._marks = {key: value for key, value in document.items() if key != "error"}

    @property
    def marks(self) -> dict[str, Any]:
        """The marks as the server sent them."""
        return self._marks


class Reader:
    """Sends one request, with `body` if it is a call, and reads its response a document at a time."""

    text = ""
    """The JSON text of the last document."""

    def __init__(
        self, link: Link, path: str, headers: Mapping[str, str], body: bytes | None, seconds: float | None
    ) -> None:
        self.exchange = Exchange(link, seconds)
        self._url = link.url
        self._request = (path, headers, body)
        self._is_call = body is not None
        self._is_sent = False
        self._reading = threading.Lock()

    def next_document(self) -> Json:
        """Wait for the next event, or for the outcome, after which there is nothing to close.

        Raises:
            Failure: The server cannot be reached, was lost, or did not answer as the REST door does.
        """
        with self._reading:
            try:
                with self._translating_errors():
                    document = self._read()
            except BaseException:
                self.exchange.close()
                raise
        if self.exchange.is_aborted:  # `abandon` could not close it during the read.
            self.exchange.close()
        return document

    def abandon(self) -> None:
        """Disconnect, unless the outcome has come. It never blocks, and any thread may call it."""
        self.exchange.abort()
        if self._reading.acquire(blocking=False):
            self.exchange.close()
            self._reading.release()

    def failure_in(self, document: Json) -> Failure:
        """The failure that an `{"error"}` stands for. A code from a later release becomes `failed`."""
        response, message = self.exchange.response, str(document["error"]["message"])
        retry_after = response.getheader("retry-after", "")
        if response.status == http.HTTPStatus.UNAUTHORIZED:
            return Unauthenticated(f"{message} Set MANYDOOR_TOKEN to a token that {self._url} accepts.")
        if response.status == http.HTTPStatus.TOO_MANY_REQUESTS and retry_after.isdecimal():
            return RateLimited(message, int(retry_after))
        if "cut" in document:
            return _RemoteCut(document)
        code = document["error"]["code"]
        return Failure(message, code if code in STATUS else "failed")

    def _read(self) -> Json:
        if not self._is_sent:
            self._is_sent = True
            self.exchange.send(*self._request)
        response = self.exchange.response
        if response.headers.get_content_type() not in (JSON, NDJSON):
            raise self._not_the_door(response.read(_LONGEST_QUOTED).decode(errors="replace"))
        line = response.readline(_LONGEST_LINE)
        self.text = line.decode(errors="replace")
        if response.status in _SUCCESSES and not line.endswith(b"\n"):
            raise http.client.IncompleteRead(b"")
        try:
            document: Json = json.loads(self.text)
        except (ValueError, RecursionError):
            raise self._not_the_door(self.text) from None
        match document:
            case {"error": {"code": str(), "message": str()}}:
                is_last = True
            case dict() if response.status in _SUCCESSES and "error" not in document:
                is_last = "result" in document or "task" in document or not self._is_call
            case _:
                raise self._not_the_door(self.text)
        if is_last:
            self._close_at_end()
        return document

    def _close_at_end(self) -> None:
        """The outcome has come, so a connection that is lost now takes nothing with it."""
        try:
            is_complete = not self.exchange.response.read(1)
        except (OSError, http.client.HTTPException):
            is_complete = False
        self.exchange.close(is_complete=is_complete)

    def _not_the_door(self, text: str) -> Failure:
        """The failure for what a proxy, the Host check or another program answered."""
        response = self.exchange.response
        answered = f"{self._url} answered {response.status}"
        if location := response.getheader("location"):
            message = f"{answered}, a redirect to {location[:_LONGEST_QUOTED]}, which was not followed."
            return Failure(f"{message} If you trust that server, connect to it.", "unavailable")
        message = f"{answered}, but not as a REST door does: {' '.join(text[:_LONGEST_QUOTED].split())!r}."
        if response.status in (401, 403, 421):
            return Failure(message, "permission_denied")
        if response.status == STATUS["too_large"].http:
            return Failure(message, "too_large")
        may_have_run = self._is_call and not 400 <= response.status < 500
        return Failure(f"{message} {_MAY_HAVE_RUN}" if may_have_run else message, "unavailable")

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        warning = f" {_MAY_HAVE_RUN}" if self._is_call else ""
        try:
            yield
        except TimeoutError:
            raise Failure(f"{self._url} did not answer in time.{warning}", "timeout") from None
        except (OSError, http.client.HTTPException) as error:
            lost = f"The connection to {self._url} was lost ({type(error).__name__})."
            raise Failure(lost + warning, "unavailable") from None


@contextmanager
def expecting_the_door(url: str) -> Iterator[None]:
    """A block that takes a server's document apart.

    Raises:
        Failure: The document has another shape.
    """
    try:
        yield
    except (KeyError, TypeError, ValueError, AttributeError):
        raise Failure(f"{url} sent a document that no REST door does.", "unavailable") from None
