"""The changes that SQLAlchemy dropped, because their transaction or session ended with no commit."""

import sys
from typing import Any

from manydoor_profiler import Collector, Recording, current
from manydoor_profiler._frameworks.hooks import before
from manydoor_profiler._recording.extensions import launch
from manydoor_profiler._recording.guard import guard

#: With the id of a connection, the key in `Recording.state` of the place of its transaction's first write.
_WRITE = "first write"

_noting = guard("follow a transaction")


class SqlAlchemyTransactions(Collector):
    """Adds the `uncommitted` part, for a session that is closed while it still holds changes."""

    def install(self) -> None:
        """Listen for writes and for the ends of transactions, but only under `manydoor run`."""
        from sqlalchemy import event
        from sqlalchemy.engine import Engine
        from sqlalchemy.orm import Session

        if not launch():
            return
        before(Session, "close", _note_close)
        event.listen(Engine, "after_cursor_execute", _on_statement)
        event.listen(Engine, "commit", _on_end)
        event.listen(Engine, "rollback", _on_end)


def _on_statement(
    connection: Any, _cursor: object, _sql: str, _parameters: object, context: Any, *_: object
) -> None:
    is_write = context is not None and (context.isinsert or context.isupdate or context.isdelete)
    if is_write and (recording := current()) and (_WRITE, id(connection)) not in recording.state:
        with _noting:
            if not connection._is_autocommit_isolation():
                recording.state[_WRITE, id(connection)] = recording.sites.nearest(sys._getframe())


def _on_end(connection: Any) -> None:
    if recording := current():
        recording.state.pop((_WRITE, id(connection)), None)


def _note_close(recording: Recording, session: Any) -> None:
    transaction = session.get_transaction()
    # A session that is given a connection leaves the commit to that connection's owner.
    owned = [entry[0] for entry in transaction._connections.values() if entry[2]] if transaction else []
    keys = [key for connection in owned if (key := (_WRITE, id(connection))) in recording.state]
    changed = [row for row in session.dirty if session.is_modified(row)]
    models = sorted({type(row).__name__ for row in (*session.new, *changed, *session.deleted)})
    if keys or models:
        written_at = recording.state[keys[0]] if keys else None
        recording.parts["uncommitted"] = {"written_at": written_at, "models": models or None}
        recording.changed = True
