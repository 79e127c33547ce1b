"""Fetches a document that is given by its URL."""

import asyncio
from collections.abc import Mapping

import httpx2

from manydoor_mounts._openapi.client import Client
from manydoor_mounts._openapi.document import MOST_BYTES
from manydoor_mounts._openapi.model import Unusable

_NOT_MODIFIED = 304


async def fetch_document(
    client: Client, url: str, headers: Mapping[str, str], seconds: float, etag: str | None
) -> tuple[bytes | None, str | None]:
    """Return the document and its ETag. The document is None if it is still the version `etag`.

    Raises:
        Unusable: The server refuses it or takes too long, or it is too large.
        Failure: The server cannot be reached.
    """
    sent = httpx2.Headers(headers)
    sent["accept"] = "application/json, application/yaml, */*;q=0.1"
    if etag and etag.isascii():
        sent["if-none-match"] = etag
    try:
        async with asyncio.timeout(seconds):
            # The operator chose this URL, and no caller has a say in where it leads.
            answer = await client.send(httpx2.Request("GET", url, headers=sent), MOST_BYTES, lambda _: True)
    except TimeoutError:
        raise Unusable(f"it did not arrive within start_seconds, which is {seconds:g}") from None
    response = answer.response
    if response.status_code == _NOT_MODIFIED and etag:
        return None, etag
    if not response.is_success:
        raise Unusable(f"its server answered HTTP {response.status_code}")
    if not answer.is_whole:
        raise Unusable(f"it is over the limit of {MOST_BYTES} bytes")
    return answer.body, response.headers.get("etag")
