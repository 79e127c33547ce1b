"""A web request and its response."""

from functools import lru_cache
from urllib.parse import unquote

from manydoor import REDACTED
from manydoor_profiler import Collector, Recording
from manydoor_profiler._privacy.patterns import lazy_pattern

# Any other header may carry a credential under a name that no rule knows, so only its name is kept.
_HARMLESS = lazy_pattern(
    r"accept(-.*)?|access-control-.*|allow|cache-control|connection|content-(encoding|language|length|type)"
    r"|cross-origin-.*|date|etag|expires|host|hx-(request|target|trigger)|if-.*|last-modified|origin|pragma"
    r"|range|referrer-policy|retry-after|sec-(ch|fetch)-.*|server|traceparent|transfer-encoding|upgrade.*"
    r"|user-agent|vary|x-(content-type-options|forwarded-(for|host|proto)|frame-options|request(-id|ed-with))"
)
_MAX_COOKIES = 100


class Request(Collector):
    """Records the request line, the status, and the headers without their credentials."""

    def start(self, recording: Recording) -> None:
        """Fill in the `request` part, and learn the request's secrets."""
        if recording.kind != "request":
            return
        method, path, query, ip, headers = recording.state["request"]
        url = recording.urls.mask_url(path, query, recording.hide)
        recording.parts["request"].update(method=method, url=url, ip=ip, headers=_headers(recording, headers))

    def finish(self, recording: Recording) -> None:
        """Fill in the `response` part."""
        if recording.kind != "request":
            return
        # With no response from the app, the server answers an exception with 500.
        default_status = 500 if isinstance(recording.exception, Exception) else None
        status, headers = recording.state.get("response", (default_status, ()))
        recording.parts["response"].update(status=status, headers=_headers(recording, headers))


def _headers(recording: Recording, headers: list[tuple[str, str]]) -> dict[str, str]:
    kept = {}
    for name, value in headers:
        name = name.lower()
        if name == "location":
            value = _masked_url(recording, value)
        elif not _is_harmless(name):
            _hide_credentials(recording, name, value)
            value = REDACTED
        kept[name[:100]] = value
    return kept


@lru_cache(256)
def _is_harmless(header: str) -> bool:
    return bool(_HARMLESS.fullmatch(header))


def _hide_credentials(recording: Recording, header: str, value: str) -> None:
    """Apps log their headers, so the credentials among them are hidden in the whole profile."""
    if header in ("cookie", "set-cookie"):
        # Set-Cookie has one cookie, followed by its attributes.
        limit = _MAX_COOKIES if header == "cookie" else 1
        for cookie in value.split(";")[:limit]:
            secret = cookie.partition("=")[2].strip(' "')
            recording.hide(secret)
            recording.hide(unquote(secret))
    elif header == "referer":
        _masked_url(recording, value)
    elif recording.redactor.is_secret_key(header):
        without_scheme = value.rpartition(" ")[2]
        recording.hide(without_scheme)


def _masked_url(recording: Recording, url: str) -> str:
    """Return a URL without its credentials, and hide those in the whole profile."""
    path, _, query = url.partition("#")[0].partition("?")
    return recording.urls.mask_url(path, query, recording.hide)
