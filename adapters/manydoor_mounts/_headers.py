"""The headers that a mount sends upstream. None of a caller's own goes there unless the config names it."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from manydoor.toolkit import expand_variables
from manydoor_mounts._config import Mount

if TYPE_CHECKING:
    import httpx2

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def upstream_headers(mount: Mount, filled: Mapping[str, str]) -> dict[str, str]:
    """The mount's `headers`, with `filled` in place of any of the same name.

    Args:
        mount: Its table.
        filled: What `fill_credentials` made of one caller's credentials.

    Raises:
        Failure: A variable that a header needs is not set.
    """
    replaced = {name.lower() for name in filled}
    fixed = {name: value for name, value in mount.headers.items() if name.lower() not in replaced}
    return {name: value.strip() for name, value in expand_variables(fixed).items()} | dict(filled)


def without_rival_password(url: "httpx2.URL", headers: Iterable[str]) -> "httpx2.URL":
    """If `headers` has `Authorization`, drop the URL's password, which httpx would send in its place."""
    return url.copy_with(userinfo=b"") if "authorization" in map(str.lower, headers) else url


def takes_sign_in(mount: Mount) -> bool:
    """Whether it is an MCP server at a URL, whose table leaves the `Authorization` header free."""
    if not mount.url or mount.openapi or "authorization" in map(str.lower, mount.headers):
        return False
    _, _, address = expand_variables(mount.url, unset="").partition("//")
    has_password = "@" in address.partition("/")[0]
    return not has_password


def is_loopback(url: str) -> bool:
    """Whether a URL is on this machine, and so must not be reached through a proxy."""
    return urlsplit(url).hostname in _LOOPBACK_HOSTS
