"""Builds a validator or serializer that follows a rewritten core schema throughout.

Left alone, pydantic takes the one that a model already holds, and so skips what was added inside that model.
"""

import threading
from typing import Any, TypeVar

import pydantic_core
from pydantic_core import SchemaSerializer, SchemaValidator

from manydoor._schema.core_schemas import core_nodes

Built = TypeVar("Built", SchemaValidator, SchemaSerializer)

# The option came with pydantic 2.13.
_CAN_REFUSE_PREBUILT = tuple(map(int, pydantic_core.__version__.split(".")[:2])) >= (2, 46)
_hiding_prebuilt = threading.RLock()


def validator_of(schema: Any) -> SchemaValidator:
    """Build a validator from `schema` alone."""
    return _build(SchemaValidator, schema, None)


def serializer_of(schema: Any, config: Any) -> SchemaSerializer:
    """Build a serializer from `schema` alone."""
    return _build(SchemaSerializer, schema, config)


def _build(kind: type[Built], schema: Any, config: Any) -> Built:
    if _CAN_REFUSE_PREBUILT:
        use_prebuilt = False
        return kind(schema, config, use_prebuilt)

    # Pydantic 2.12 passes over a model that is marked incomplete. Such a model still works in other threads.
    classes = {node["cls"] for node in core_nodes(schema) if node["type"] in ("model", "dataclass")}
    with _hiding_prebuilt:
        complete = [model for model in classes if vars(model).get("__pydantic_complete__")]
        try:
            for model in complete:
                model.__pydantic_complete__ = False
            return kind(schema, config)
        finally:
            for model in complete:
                model.__pydantic_complete__ = True
