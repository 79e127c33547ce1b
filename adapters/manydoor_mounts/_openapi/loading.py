"""Gets the `Api` of a mount's document: from the cache, unless the document has changed."""

from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path

from manydoor_mounts._openapi.cache import Cache, Entry
from manydoor_mounts._openapi.document import Document, digest_of, read_file, read_within
from manydoor_mounts._openapi.model import Api, Place, Unusable

Fetch = Callable[[str | None], tuple[bytes | None, str | None]]
"""Takes the ETag of a known version. Returns the document and its ETag, or None if it is that version."""


class Loader:
    """Loads documents for one config, with the `supplied` and `secured` that `translate` takes.

    Its methods raise `Unusable` if the document cannot be read, or is of another kind.
    """

    def __init__(self, supplied: Collection[Place], secured: Collection[str]) -> None:
        self._supplied = sorted(supplied)
        self._secured = sorted(secured)

    def from_file(self, file: Path) -> Api:
        """Load the document in a file."""
        cache = Cache((str(file), self._supplied, self._secured))
        return self._load(cache, cache.read(), read_file(file), file.parent, None)

    def from_url(self, url: str, fetch: Fetch) -> Api:
        """Load a document that `fetch` gets. Its server is always asked, so the result is never stale."""
        cache = Cache((url, self._supplied, self._secured))
        known = cache.read()
        source, etag = fetch(known.etag if known else None)
        if known and source is None:
            return known.api
        return self._load(cache, known, source or b"", None, etag)

    def _load(
        self, cache: Cache, known: Entry | None, source: bytes, folder: Path | None, etag: str | None
    ) -> Api:
        digest = digest_of(source)
        if known and known.digest == digest and _has_same_files(known, folder):
            if known.etag != etag:
                cache.write(known._replace(etag=etag))
            return known.api
        from manydoor_mounts._openapi.translation import translate

        document = Document(source, folder)
        api = translate(document, self._supplied, self._secured)
        cache.write(Entry(api, digest, document.digests, etag))
        return api


def _has_same_files(entry: Entry, folder: Path | None) -> bool:
    return not folder or all(_digest_of_file(folder, name) == old for name, old in entry.file_digests.items())


def _digest_of_file(folder: Path, name: str) -> str:
    with suppress(Unusable):
        return digest_of(read_within(folder, name))
    return ""
