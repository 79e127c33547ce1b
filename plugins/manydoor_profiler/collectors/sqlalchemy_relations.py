"""SQLAlchemy's lazy loads: the attribute behind a query, where its object was loaded, and the cure."""

import weakref
from types import FrameType
from typing import Any

from manydoor_profiler import Collector, Recording
from manydoor_profiler._frameworks.hooks import after
from manydoor_profiler._places.lazy_loads import Facts, explainers

# Keys in `Recording.state`.
_ORIGINS = "statements by mapper"
_FOLLOWED = "relationships followed"
_HAS_COMMITTED = "has committed"

_SESSION_CALLS = ("_execute_internal", "execute")


class SqlAlchemyRelations(Collector):
    """Explains the lazy loads of SQLAlchemy's ORM, and so of SQLModel."""

    def install(self) -> None:
        """Learn of commits, which expire a session's objects."""
        from sqlalchemy.orm.session import SessionTransaction

        after(SessionTransaction, "commit", _note_commit)
        explainers["/sqlalchemy/orm/"] = _explain


def _note_commit(recording: Recording, _: None, transaction: Any, *__: object, **___: object) -> None:
    if transaction._parent is None:  # Each flush commits a transaction of its own, inside the real one.
        recording.state[_HAS_COMMITTED] = True


def _explain(recording: Recording, frames: list[FrameType], site: str | None) -> Facts | None:
    statement = None
    is_by_key = False
    for frame in frames:
        function = frame.f_code.co_name
        if function == "flush":  # A lazy load may flush first, and those statements are not its own.
            return None
        if function == "_load_expired":
            return _explain_refresh(recording, frame.f_locals["self"])
        if function == "_load_for_state":
            variables = frame.f_locals
            return _explain_load(recording, variables["self"].parent_property, variables["state"])
        if function == "instances":  # An eager loader's statement, such as that of `selectinload`.
            return None
        if function in _SESSION_CALLS and statement is None:
            statement = frame.f_locals.get("statement")
        is_by_key = is_by_key or function.endswith("load_on_pk_identity")
    _note_origin(recording, statement, site, is_by_key)
    return None


def _note_origin(recording: Recording, statement: object, site: str | None, is_by_key: bool) -> None:
    origins = recording.state.setdefault(_ORIGINS, {})
    for column in getattr(statement, "_raw_columns", ()):
        entity = column._annotations.get("parententity")
        # One object that is fetched by its key is less likely to be looped over than a statement's rows.
        if entity is not None and column.is_selectable and not (is_by_key and entity.mapper in origins):
            origins[entity.mapper] = site


def _explain_refresh(recording: Recording, state: Any) -> Facts:
    is_by_commit = state.expired and state.session.expire_on_commit and _HAS_COMMITTED in recording.state
    return {
        "relation": f"{state.class_.__name__} (expired)",
        "cure": "expire_on_commit=False on the session, or read the objects before commit()"
        if is_by_commit
        else None,
        "origin": recording.state.get(_ORIGINS, {}).get(state.mapper),
    }


def _explain_load(recording: Recording, attribute: Any, state: Any) -> Facts:
    path = [*_path_to(recording, state), attribute]
    if hasattr(attribute, "uselist"):
        recording.state.setdefault(_FOLLOWED, {})[attribute] = weakref.ref(state), path
    root = path[0].parent if len(path) > 1 else state.mapper
    origins = recording.state.get(_ORIGINS, {})
    # Loading a relationship eagerly does not keep it loaded past a commit.
    may_have_expired = _HAS_COMMITTED in recording.state and state.session.expire_on_commit
    return {
        "relation": _name(attribute),
        "cure": None if may_have_expired and state.expired else ".".join(map(_option, path)),
        "origin": next((origins[mapper] for mapper in root.iterate_to_root() if mapper in origins), None),
    }


def _path_to(recording: Recording, state: Any) -> list[Any]:
    """Return the relationships by which an object was reached from the rows of the app's own statement."""
    followed = recording.state.get(_FOLLOWED, {})
    # An object knows all of an eager path, but at most the last step of a lazy one.
    steps = [step for step in state.load_path.path if hasattr(step, "uselist")]
    if steps:
        return [*followed[steps[0]][1], *steps[1:]] if steps[0] in followed else steps
    for relationship, (reference, path) in followed.items():
        holder = reference()
        if holder is not None and holder.dict.get(relationship.key) is state.obj():
            return list(path)
    return []


def _name(attribute: Any) -> str:
    return f"{attribute.parent.class_.__name__}.{attribute.key}"


def _option(attribute: Any) -> str:
    if not hasattr(attribute, "uselist"):
        return f"undefer({_name(attribute)})"
    return f"selectinload({_name(attribute)})" if attribute.uselist else f"joinedload({_name(attribute)})"
