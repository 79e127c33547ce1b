"""SQLAlchemy's mapped classes and plain tables."""

import sys
from collections.abc import Iterator
from typing import Any

from .code import Code
from .entries import Entry, entry, without_empty
from .objects import globals_of_type, is_a


def describe(code: Code) -> Iterator[Entry]:
    """Yield an entry for each mapped class, and each of the project's tables; none without SQLAlchemy."""
    mappers = all_mappers()
    for mapper in mappers:
        relations = [
            _relation(name, declared)
            for name, declared in mapper._props.items()
            if is_a(declared, "sqlalchemy.orm.RelationshipProperty")
        ]
        model = mapper.class_
        yield _model(model.__name__, mapper.local_table, mapper.columns, relations, code.source(model))
    seen = {mapper.local_table for mapper in mappers}
    for module, name, table in globals_of_type("sqlalchemy.Table"):
        if table not in seen and (source := code.source_of_name(module, name)):
            seen.add(table)
            yield _model(table.name, table, table.columns, [], source)


def all_mappers() -> list[Any]:
    """Return the mapper of each class that has been imported; none without SQLAlchemy."""
    # The public accessors configure the mappers, which fails for good if a related class is yet to be
    # imported. So this reads what was declared.
    all_registries = getattr(sys.modules.get("sqlalchemy.orm.mapper"), "_all_registries", None)
    registries = all_registries() if all_registries else ()
    return sorted((mapper for registry in registries for mapper in registry.mappers), key=str)


def _model(name: str, table: Any, columns: Any, relations: list[Entry], source: str | None) -> Entry:
    # A class may be mapped to a join or a subquery, which has no full name, indexes or constraints.
    indexes = list(getattr(table, "indexes", ()))
    for constraint in getattr(table, "constraints", ()):
        if is_a(constraint, "sqlalchemy.UniqueConstraint"):
            indexes.append(constraint)
    return entry(
        "model",
        name,
        f"table {getattr(table, 'fullname', table.description)}",
        source,
        fields=[_field(attribute, column) for attribute, column in columns.items()],
        relations=relations,
        indexes=sorted(map(_index, indexes), key=str),
    )


def _field(attribute: str, column: Any) -> dict[str, Any]:
    has_own_name = column.name and column.name != attribute
    return without_empty(
        name=attribute,
        type=type(column.type).__name__,
        column=str(column.name) if has_own_name else None,
        primary_key=column.primary_key,
        null=getattr(column, "nullable", False),
        max_length=getattr(column.type, "length", None),
        references=", ".join(sorted(key.target_fullname for key in column.foreign_keys)),
    )


def _index(index: Any) -> dict[str, Any]:
    """Describe an index or a unique constraint."""
    described: dict[str, Any] = {"name": index.name} if isinstance(index.name, str) else {}
    described["fields"] = [column.name for column in index.columns]
    described["unique"] = bool(getattr(index, "unique", True))
    return described


def _relation(name: str, declared: Any) -> Entry:
    # The target was given as a class, its name, its mapper or a function.
    target = getattr(declared.argument, "class_", declared.argument)
    target_name = target if isinstance(target, str) else getattr(target, "__name__", None)
    return {"name": name, "to": target_name, "lazy": declared.lazy}
