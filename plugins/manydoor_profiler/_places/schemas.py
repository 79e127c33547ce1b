"""The fields of pydantic models, which FastAPI, Ninja and SQLModel use. pydantic itself is never imported."""

from collections.abc import Iterable, Iterator
from typing import Any, get_args

from manydoor_profiler._places.caching import cached

#: A model, and the name of one of its fields.
Field = tuple[type, str]


def models_in(annotation: object) -> Iterator[type]:
    """Yield the models that a type is made of: `Book` for `list[Book] | None`."""
    if isinstance(annotation, type) and hasattr(annotation, "model_fields"):
        yield annotation
        return
    for argument in get_args(annotation):
        yield from models_in(argument)


@cached
def field_that_reads(roots: tuple[type, ...], source: type, attribute: str) -> Field | None:
    """Return the field, in some models or those nested in them, that reads an attribute of a `source` object.

    pydantic reads attributes from Rust, so no frame names the model. Where several have such a field, the
    answer is the one that fits the object best, and then the outermost.
    """
    models = list(roots)
    for model in models:  # The list grows as it is read.
        for info in _fields(model).values():
            models.extend(nested for nested in models_in(info.annotation) if nested not in models)
    known = {name for base in source.__mro__ for name in vars(base)}
    candidates = [(model, name) for model in models if (name := _field_name(model, attribute))]
    return min(candidates, key=lambda field: len(_fields(field[0]).keys() - known), default=None)


def follow(annotation: object, location: Iterable[str | int]) -> tuple[list[str], Field | None]:
    """Follow an error's `loc` through a type, and return the declared names on the way and the last field.

    A step that no model declares is a key that the client chose, and becomes `*`.
    """
    names = []
    field = None
    for step in location:
        if isinstance(step, int):
            names.append(str(step))
            continue
        matches = [(model, name) for model in models_in(annotation) if (name := _field_name(model, step))]
        if matches:
            model, name = field = matches[0]
            annotation = _fields(model)[name].annotation
        names.append(step if matches else "*")
    return names, field


def _fields(model: Any) -> dict[str, Any]:
    fields: dict[str, Any] = model.model_fields
    return fields


def _field_name(model: type, key: str) -> str | None:
    for name, info in _fields(model).items():
        if key in (name, info.alias, info.validation_alias):
            return name
    return None
