"""The text that `manydoor run` prints at its end. It needs only the standard library."""

from pathlib import Path

from manydoor_profiler._store import reading

_MAX_LISTED = 20


def report(root: Path, since: float) -> str:
    """Describe the profiles that began at the Unix time `since` or later; "" if there are none.

    Raises:
        Failure: The store cannot be read.
    """
    with reading(root) as db:
        query = "SELECT id, method, url, status, state, ms, queries FROM profiles WHERE time >= ? ORDER BY id"
        rows = db.execute(query, (since,)).fetchall() if db else []
    lines = [
        f"{row['id']} {row['method'] or ''} {row['url']}: {row['status'] or row['state']}, "
        f"{row['ms']:.0f} ms, {row['queries']} queries"
        for row in rows[-_MAX_LISTED:]
    ]
    if len(rows) > _MAX_LISTED:
        lines.append(f"{len(rows) - _MAX_LISTED} earlier profiles are not shown.")
    return "\n".join(lines)
