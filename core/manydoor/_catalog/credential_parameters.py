"""The parameters that are marked with `Credential`."""

import inspect
from collections.abc import Iterable, Iterator
from types import NoneType, UnionType
from typing import Annotated, Any, Final, Union, get_args, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from manydoor._model.context import Context
from manydoor._model.credentials import Credential, fault_in_header
from manydoor._model.errors import Failure
from manydoor._model.plugin import Ask, DefinitionError
from manydoor._schema.hints import adapter_for, parts, stands_for


class CredentialParameter:
    """Gives one parameter its value, from what the caller sent for `header`."""

    def __init__(self, mark: Credential, hint: Any, default: Any) -> None:
        self.header = mark.header
        self.is_secret = mark.secret
        self._adapter = adapter_for(hint)
        if default is inspect.Parameter.empty and NoneType in _outer_parts(hint):
            default = None
        if default is inspect.Parameter.empty:
            self._field = FieldInfo.from_annotation(hint)
        else:
            self._field = FieldInfo.from_annotated_attribute(hint, default)

    def value_in(self, context: Context) -> Any:
        """The value for one call.

        Raises:
            Failure: The caller sent none and there is no default, or the value does not fit the type.
        """
        if self.header not in context.credentials and not self._field.is_required():
            return self._field.get_default(call_default_factory=True)
        try:
            return self._adapter.validate_python(context.credential(self.header))
        except ValidationError as error:
            reason = error.errors(include_input=False)[0]["msg"].rstrip(".")
            raise Failure(
                f"The credential {self.header} does not fit: {reason}.", "invalid_argument"
            ) from None


def credential_parameter(name: str, hint: Any, default: Any) -> CredentialParameter | None:
    """What fills a parameter, if its hint is marked with `Credential`.

    Raises:
        DefinitionError: The mark is in the wrong place, has no header, or is beside another.
    """
    example = f'as in `{name}: Annotated[SecretStr, Credential("X-Api-Key")]`'
    if isinstance(default, Credential):
        raise DefinitionError(f"put the Credential into the hint, {example}")
    marks = [part for part in parts(hint) if part is Credential or isinstance(part, Credential | Ask)]
    if all(isinstance(mark, Ask) for mark in marks):
        return None
    mark = marks[0]
    is_alone = all(other is mark for other in marks)
    if not (is_alone and isinstance(mark, Credential) and any(part is mark for part in _outer_parts(hint))):
        raise DefinitionError(f"mark the whole parameter with one Credential and no Ask, {example}")
    return CredentialParameter(mark, hint, default)


def checked_headers(headers: Iterable[str]) -> tuple[str, ...]:
    """The names of a spec's credentials, each once.

    Raises:
        DefinitionError: One cannot be sent on every door, or belongs to a protocol or to Manydoor.
    """
    if isinstance(headers, str):
        raise DefinitionError(f"give `credentials` a list, as in [{headers!r}]")
    for header in headers:
        if fault := fault_in_header(header):
            raise DefinitionError(fault)
    return tuple(dict.fromkeys(headers))


def _outer_parts(hint: Any) -> Iterator[Any]:
    """The types and marks that apply to the whole of a value, and not to its items."""
    yield hint
    if get_origin(hint) in (Annotated, Final, Union, UnionType):
        for argument in get_args(hint):
            yield from _outer_parts(argument)
    elif (meaning := stands_for(hint)) is not None:
        yield from _outer_parts(meaning)
