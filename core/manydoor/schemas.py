"""Reads the JSON Schemas of a `Spec`, for a door that turns them into flags, fields or forms."""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    # isort: off
    from manydoor._model.spec import Schema as Schema
    from manydoor._schema.spelling import type_name as type_name
    from manydoor._schema.walk import subschemas as subschemas
    from manydoor._schema.walk import rewrite as rewrite
    from manydoor._schema.walk import resolve as resolve
    from manydoor._schema.walk import inline as inline
    from manydoor._schema.walk import alternatives as alternatives
    from manydoor._schema.walk import merge as merge
    from manydoor._schema.walk import BrokenReference as BrokenReference
    from manydoor._schema.walk import FLOORS as FLOORS
    from manydoor._schema.walk import CEILINGS as CEILINGS
    from manydoor._schema.plain_form import SERIALIZED as SERIALIZED
    from manydoor._schema.walk import INLINED as INLINED
    from manydoor._schema.checking import Checker as Checker
    from manydoor._schema.checking import Violation as Violation
    from manydoor._schema.base64_text import decode_base64 as decode_base64

export_lazily(__name__)
