"""What a value counts for against `limits.containers`, by the memory that it takes once it is validated."""

from typing import Any

from manydoor._model.spec import Schema

_MODEL_COUNT = 2
_DEFAULT_COUNT = 0.25
_CONTAINER_DEFAULT_COUNT = 0.5
INSTANCE_COUNT = 0.5


def count_of_model(shape: Schema, value: dict[str, Any]) -> float:
    """What an object counts for against `limits.containers`, with the defaults that it will be given."""
    count: float = _MODEL_COUNT
    for name, field in shape.get("properties", {}).items():
        if name not in value:
            is_container = isinstance(field, dict) and (
                field.get("type") in ("array", "object") or "$ref" in field
            )
            count += _CONTAINER_DEFAULT_COUNT if is_container else _DEFAULT_COUNT
    return count
