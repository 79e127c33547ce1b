"""A function's declared result type: its JSON Schema, and the way from a result to JSON."""

from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from pydantic import PydanticSchemaGenerationError, TypeAdapter
from pydantic_core import to_json

from manydoor._model.config import Limits
from manydoor._model.content import Content, WithContent
from manydoor._model.rendering import encodable
from manydoor._schema.dumped import Dumped
from manydoor._schema.hints import adapter_for, parts, schema_of
from manydoor._schema.plain_form import for_output
from manydoor._schema.ported import declares_ported

if TYPE_CHECKING:
    from manydoor._schema.dumping import Dumper

# A value of exactly such a type is JSON already. A float is not among them, since it may be NaN.
_JSON_AS_IT_IS = (str, int, bool, type(None))
_USUAL_BITS = 64


class ResultType:
    """Checks and serializes the values of one declared type.

    Making one raises what pydantic does for a type that has no JSON Schema.
    """

    def __init__(self, hint: Any) -> None:
        classes = [part for part in parts(hint) if isinstance(part, type)]
        is_content = any(issubclass(kind, Content) for kind in classes)
        self._hint = hint
        self._adapter = _adapter_for_result(hint, classes)
        self._unchecked = frozenset(kind for kind in _JSON_AS_IT_IS if hint is kind or hint is Any)
        schema = None if is_content else for_output(schema_of(self._adapter, "serialization"))
        self.schema = schema or None
        """None for content, and for a type that allows anything."""

    def dump(self, result: Any, limits: Limits, pauses: bool = False) -> Dumped:
        """Turn a result into JSON data. With `pauses`, other threads get their turn meanwhile.

        Raises:
            Misfit: It would not arrive as it was returned. The message names the path.
            Failure: It has no end, or nests too deep.
        """
        is_long_integer = type(result) is int and result.bit_length() > _USUAL_BITS
        if type(result) not in self._unchecked or is_long_integer:
            return self._dumper.dump(result, limits, pauses)
        if type(result) is str:
            return Dumped(encodable(result), None)
        return Dumped(result, str(result) if type(result) is int else to_json(result).decode())

    @cached_property
    def _dumper(self) -> "Dumper":
        """Imported late, since neither a listing nor a plain result needs it."""
        from manydoor._schema.dumping import Dumper

        return Dumper(self._adapter, self._hint)


def _adapter_for_result(hint: Any, classes: list[type]) -> TypeAdapter[Any]:
    # Content types, arrays and frames say too little for a schema, so the result counts as undeclared.
    if WithContent in classes or declares_ported(hint):
        return adapter_for(Any)
    try:
        return adapter_for(hint)
    except PydanticSchemaGenerationError:
        from manydoor._schema.frames import is_array_type

        if not any(map(is_array_type, classes)):
            raise
        return adapter_for(Any)


def result_type(hint: Any) -> ResultType:
    """Return the `ResultType` of a hint, which tools that declare the same one share."""
    try:
        return _shared_type(hint, repr(hint))
    except TypeError:  # An unhashable hint; a real error comes again below.
        return ResultType(hint)


@lru_cache(maxsize=1024)
def _shared_type(hint: Any, spelling: str) -> ResultType:
    """`spelling` tells apart hints that compare equal, such as `int | float` and `float | int`."""
    return ResultType(hint)
