"""Django's lazy loads: the relation behind a query, the queryset whose rows it is repeated for, and the cure.

A model instance does not know which queryset loaded it, so each recording keeps weak references to the
first rows of its latest querysets.
"""

import functools
import sys
import weakref
from collections.abc import Iterator
from itertools import repeat
from operator import is_
from types import FrameType
from typing import Any, NamedTuple, cast

from manydoor_profiler import Collector, Recording, current
from manydoor_profiler._places.caching import cached
from manydoor_profiler._places.lazy_loads import Facts, explainers
from manydoor_profiler._recording.guard import guard

# Keys in `Recording.state`.
_MADE_AT = "querysets made"
_LOADS = "querysets loaded"

_MAX_QUERYSETS = 100
_MAX_ROWS = 1000
# For a place that has loaded this many before. Each reference is work for the garbage collector, and a lazy
# load is explained only the first time, which the earlier rows have most likely brought about.
_MAX_ROWS_WHEN_REPEATED = 30
_MAX_SEARCHED = 300
_MAX_DEPTH = 6
# A queryset answers these from prefetched rows.
_USES_PREFETCHED = {
    "_fetch_all",
    "__iter__",
    "__len__",
    "__bool__",
    "__getitem__",
    "first",
    "count",
    "exists",
}


class _Step(NamedTuple):
    """One relation of a path."""

    name: str
    #: Whether `select_related` can follow it.
    can_join: bool
    is_many: bool = False


class _Load(NamedTuple):
    """The rows of one queryset."""

    place: str | None
    rows: list[weakref.ref[Any]]
    #: How many may be in `rows`, to which an `iterator()` goes on adding.
    max_rows: int
    is_many: bool
    #: False for a union, and for rows that are not the queryset's own, as with Wagtail's `specific()`.
    takes_cure: bool
    #: For a related manager's rows, the instance that has the manager.
    parent: weakref.ref[Any] | None = None
    #: The manager's name, if prefetching would stand in for this queryset.
    accessor: str | None = None


class DjangoRelations(Collector):
    """Explains the lazy loads of the Django ORM."""

    def install(self) -> None:
        """Learn where each queryset is made, and which rows it loads."""
        from django.db.models.query import QuerySet

        initialise, fetch_all, iterate = QuerySet.__init__, QuerySet._fetch_all, QuerySet._iterator
        noting = guard("follow a queryset")

        # Each `filter` makes a copy, and Python passes named arguments on faster than `*args`.
        @functools.wraps(initialise)
        def initialise_noted(
            queryset: Any, model: Any = None, query: Any = None, using: Any = None, hints: Any = None
        ) -> None:
            initialise(queryset, model, query, using, hints)
            # A copy is given the query of its original, and a lazy load has hints.
            if query is None and not hints and (recording := current()):
                try:
                    _note_made(recording, queryset)
                except Exception as fault:
                    noting.log(fault)

        @functools.wraps(fetch_all)
        def fetch_noted(queryset: Any) -> None:
            is_new = queryset._result_cache is None
            fetch_all(queryset)
            if is_new and (recording := current()):
                try:
                    _note_load(recording, queryset, queryset._result_cache)
                except Exception as fault:
                    noting.log(fault)

        @functools.wraps(iterate)
        def iterate_noted(queryset: Any, *args: Any, **named: Any) -> Iterator[Any]:
            load = None
            for number, row in enumerate(iterate(queryset, *args, **named)):
                if number == 0 and (recording := current()):
                    with noting:
                        load = _note_load(recording, queryset, [row])
                elif load and number < load.max_rows:
                    with noting:
                        load.rows.append(weakref.ref(row))
                yield row

        QuerySet.__init__, QuerySet._fetch_all, QuerySet._iterator = (
            initialise_noted,
            fetch_noted,
            iterate_noted,
        )
        explainers["/django/"] = _explain


def _remember(recording: Recording, table: str, key: object, value: object) -> None:
    latest = recording.state.setdefault(table, {})
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > _MAX_QUERYSETS:
        latest.pop(next(iter(latest)), None)


def _note_made(recording: Recording, queryset: Any) -> None:
    # A prefetch makes a queryset for each row, only to hold what it has loaded.
    if _is_prefetching(sys._getframe(2)):
        return
    # Every copy of a queryset shares this dictionary, which therefore identifies the chain.
    shared = queryset._known_related_objects
    # By place, so that a loop's many querysets do not crowd out the one that it loops over.
    _remember(recording, _MADE_AT, (recording.sites.nearest(sys._getframe(2)), queryset.model), shared)


def _is_prefetching(frame: FrameType | None) -> bool:
    while frame and frame.f_code.co_name == "get_queryset":
        frame = frame.f_back
    return frame is not None and frame.f_code.co_name == "prefetch_one_level"


def _made_at(recording: Recording, queryset: Any) -> str | None:
    for (place, _), shared in reversed(list(recording.state.get(_MADE_AT, {}).items())):
        if shared is queryset._known_related_objects:
            return cast("str | None", place)
    return None


def _note_load(recording: Recording, queryset: Any, rows: list[Any]) -> _Load | None:
    parent = queryset._hints.get("instance")
    relation = None if parent is None else _manager_relation(queryset)
    # What a descriptor or a prefetch loads is found through the instance that caches it.
    if parent is not None and not relation:
        return None
    if not rows or not hasattr(type(rows[0]), "_meta"):
        return None
    place = _made_at(recording, queryset) or recording.sites.nearest(sys._getframe(2))
    earlier = recording.state.get(_LOADS, {}).get((place, queryset.model))
    is_repeated = earlier is not None and len(earlier.rows) >= _MAX_ROWS_WHEN_REPEATED
    max_rows = _MAX_ROWS_WHEN_REPEATED if is_repeated else _MAX_ROWS
    load = _Load(
        place=place,
        rows=list(map(weakref.ref, rows[:max_rows])),
        max_rows=max_rows,
        is_many=len(rows) > 1,
        takes_cure=queryset._iterable_class.__name__ == "ModelIterable" and not queryset.query.combinator,
        parent=weakref.ref(parent) if relation else None,
        accessor=_accessor(relation) if relation and _is_plain(queryset) else None,
    )
    _remember(recording, _LOADS, (place, queryset.model), load)
    return load


def _manager_relation(queryset: Any) -> Any:
    """Return the relation whose manager made a queryset, or None."""
    instance = queryset._hints.get("instance")
    query, keys = queryset.query, queryset._known_related_objects
    # Each lazy load of a foreign key ends here, since it has no join.
    if instance is None or not (keys or len(query.alias_map) > 1):
        return None
    if any(name.startswith("_prefetch_related_val") for name in query.extra):
        return None
    if keys:
        return next(iter(keys)).remote_field
    tables = frozenset(join.table_name for join in query.alias_map.values())
    return _many_to_many(type(instance), queryset.model, tables) if len(tables) > 1 else None


@cached
def _many_to_many(owner: Any, target: Any, tables: frozenset[str]) -> Any:
    matches = [
        field
        for field in owner._meta.get_fields()
        if field.many_to_many
        and field.related_model is target
        and (field if field.auto_created else field.remote_field).through._meta.db_table in tables
    ]
    return matches[0] if len(matches) == 1 else None


def _accessor(relation: Any) -> str:
    name: str = relation.get_accessor_name() if hasattr(relation, "get_accessor_name") else relation.name
    return name


def _is_plain(queryset: Any) -> bool:
    """Whether a related manager's queryset is its `all()`. Any other is run even if rows were prefetched."""
    query = queryset.query
    is_reordered = query.order_by or not (query.default_ordering and query.standard_ordering)
    loads_otherwise = query.select_related or query.deferred_loading[0] or queryset._prefetch_related_lookups
    is_reshaped = query.annotations or query.distinct or queryset._fields is not None
    return len(query.where.children) == 1 and not (is_reordered or loads_otherwise or is_reshaped)


def _explain(recording: Recording, frames: list[FrameType], _: str | None) -> Facts | None:
    outermost_call = None
    for frame in frames:
        function, module = frame.f_code.co_name, frame.f_globals["__name__"]
        if function == "prefetch_one_level":
            return None
        if function == "__get__" and (facts := _explain_descriptor(recording, frame)):
            return facts
        if module == "django.db.models.query" and frame.f_code.co_qualname.startswith("QuerySet."):
            outermost_call = frame
    return _explain_manager(recording, outermost_call) if outermost_call else None


def _explain_descriptor(recording: Recording, frame: FrameType) -> Facts | None:
    variables = frame.f_locals
    descriptor, instance = variables.get("self"), variables.get("instance")
    kind = frame.f_code.co_qualname.partition(".")[0]
    if kind == "ReverseOneToOneDescriptor":
        return _facts(recording, instance, _step(descriptor.related))  # type: ignore[union-attr]
    if kind in ("ForwardManyToOneDescriptor", "GenericForeignKey", "GenericForeignKeyDescriptor"):
        return _facts(recording, instance, _step(getattr(descriptor, "field", descriptor)))
    if kind != "DeferredAttribute":
        return None
    name = descriptor.field.name  # type: ignore[union-attr]
    facts: Facts = {"relation": f"{type(instance).__name__}.{name}"}
    load, path = _trace(recording, instance)
    if load and all(step.can_join for step in path):
        lookup = "__".join([*(step.name for step in path), name])
        facts.update(origin=load.place, cure=f'add "{lookup}" to only(), or take it out of defer()')
    return facts


def _explain_manager(recording: Recording, call: FrameType) -> Facts | None:
    queryset = call.f_locals["self"]
    if not (relation := _manager_relation(queryset)):
        return None
    instance, method = queryset._hints["instance"], call.f_code.co_name
    step = _Step(_accessor(relation), can_join=False, is_many=True)
    facts = _facts(recording, instance, step)
    # An unordered `first()` orders a copy, and so asks the database again.
    if (
        not _is_plain(queryset)
        or method not in _USES_PREFETCHED
        or (method == "first" and not queryset.ordered)
    ):
        facts["cure"] = None
    elif method == "count" and facts["cure"] == f'prefetch_related("{step.name}")':
        name = relation.name
        facts["cure"] = (
            f'annotate(Count("{name}", distinct=True)), and read {name}__count in place of count()'
        )
    return facts


def _step(field: Any) -> _Step:
    is_generic = field.related_model is None
    return _Step(_accessor(field), can_join=not is_generic)


def _facts(recording: Recording, instance: Any, step: _Step) -> Facts:
    facts: Facts = {"relation": f"{type(instance).__name__}.{step.name}", "cure": None}
    load, path = _trace(recording, instance)
    # A queryset that only a library touches is not the project's to change.
    if load is None or load.place is None:
        return facts
    facts["origin"] = load.place
    lookup = "__".join(step.name for step in [*path, step])
    if load.takes_cure and all(step.can_join for step in [*path, step]):
        facts["cure"] = f'select_related("{lookup}")'
    elif load.takes_cure and (load.is_many or any(step.is_many for step in path)):
        facts["cure"] = f'prefetch_related("{lookup}")'
    return facts


def _trace(recording: Recording, instance: Any, depth: int = _MAX_DEPTH) -> tuple[_Load | None, list[_Step]]:
    """Return the outermost queryset that a loop over an instance comes from, and the path from its rows."""
    load, path = _find(recording, instance)
    parent = load.parent() if load and load.parent else None
    if load and load.accessor and parent is not None and depth:
        outer, outer_path = _trace(recording, parent, depth - 1)
        if outer and (outer.is_many or any(step.is_many for step in outer_path)):
            return outer, [*outer_path, _Step(load.accessor, can_join=False, is_many=True), *path]
    return load, path


def _find(recording: Recording, instance: Any) -> tuple[_Load | None, list[_Step]]:
    loads = list(recording.state.get(_LOADS, {}).values())[::-1]
    # An object has one plain weak reference at a time. `in` would call the model's own `__eq__`.
    sought = weakref.ref(instance)
    for load in loads:
        if any(map(is_, load.rows, repeat(sought))):
            return load, []
    for load in loads:
        seen = {id(load.parent())} if load.parent else set()
        for reference in load.rows:
            if len(seen) > _MAX_SEARCHED:
                break
            if (path := _path(reference(), instance, seen, _MAX_DEPTH)) is not None:
                return load, path
    return None, []


def _path(start: Any, goal: Any, seen: set[int], depth: int) -> list[_Step] | None:
    """Return the relations that lead from one instance to another through what is already loaded."""
    if start is goal and id(start) not in seen:
        return []
    if start is None or id(start) in seen or not depth or len(seen) > _MAX_SEARCHED:
        return None
    seen.add(id(start))
    for name, related in _loaded(start):
        if (path := _path(related, goal, seen, depth - 1)) is not None:
            step = _steps_by_cache_name(type(start)).get(name)
            return [step, *path] if step else None
    return None


def _loaded(instance: Any) -> Iterator[tuple[str, Any]]:
    yield from list(vars(instance._state).get("fields_cache", {}).items())
    for name, queryset in list(vars(instance).get("_prefetched_objects_cache", {}).items()):
        for row in getattr(queryset, "_result_cache", None) or ():
            yield name, row


@cached
def _steps_by_cache_name(model: Any) -> dict[str, _Step]:
    steps = {}
    for field in model._meta.get_fields():
        if field.many_to_many or field.one_to_many:
            # A prefetch is cached under either name, depending on the kind of relation.
            steps[field.name] = steps[_accessor(field)] = _Step(
                _accessor(field), can_join=False, is_many=True
            )
        elif field.is_relation:
            steps[_accessor(field)] = _step(field)
    return steps
