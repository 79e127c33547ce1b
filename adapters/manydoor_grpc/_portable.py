"""Respells what would not compile in Go, Java or C++, for an export.

The server and reflection keep the plain names, which callers such as `grpcurl` type. The wire carries only
numbers and a method's path, and the server answers to both spellings of a path.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto

from manydoor_grpc import _symbols
from manydoor_grpc._names import (
    LOWEST_NUMBER,
    PACKAGE,
    hashed_method_of,
    is_hashed,
    number_of,
    plugin_of,
    tool_of,
)
from manydoor_grpc._reserved_names import is_reserved_file, is_reserved_package
from manydoor_grpc._symbols import Symbols

_LONGEST_STEM = 120


def make_portable(file: FileDescriptorProto) -> None:
    """Change a file that `ProtoFile` built. Numbers, the JSON names of fields and the order stay."""
    last_part = file.package.removeprefix(f"{PACKAGE}.")
    if is_reserved_package(last_part):
        file.package = f"{PACKAGE}._{last_part}"
    if is_reserved_file(last_part):
        file.name = f"manydoor_{last_part}_plugin.proto"
    # With the suffix it is no Go keyword, and no folder that Go treats specially, such as `internal`.
    file.options.go_package = f"manydoor/tools/{last_part}pb"

    _rename_methods(file, plugin_of(last_part))
    file_scope = _Scope()
    _rename_messages(file, file_scope)
    for message in file.message_type:
        _rename_values(message, file_scope)
        _rename_fields(message)
    tools, streams = file.service
    for unary, streaming in zip(tools.method, streams.method, strict=True):
        streaming.MergeFrom(unary)


class _Scope:
    """The symbols that have been given out."""

    def __init__(self) -> None:
        self._taken: Symbols = set()

    def settle(
        self,
        names: list[str],
        symbols_of: Callable[[str, str], Symbols | None],
        spellings_of: Callable[[str], Iterator[str]],
    ) -> dict[str, str]:
        """Give each name its spelling. Of two that clash, the earlier keeps its own.

        Args:
            names: The names as they are.
            symbols_of: Takes a name and a spelling of it.
            spellings_of: Yields the spellings to try for a name that cannot stay.
        """
        settled = {name: name for name in names if self.take(symbols_of(name, name))}
        for name in names:
            if name not in settled:
                settled[name] = next(new for new in spellings_of(name) if self.take(symbols_of(name, new)))
        return settled

    def take(self, symbols: Symbols | None) -> bool:
        """Give out all of these, if they are allowed and free. Returns whether it did."""
        if symbols is None or not symbols.isdisjoint(self._taken):
            return False
        self._taken |= symbols
        return True


def _rename_methods(file: FileDescriptorProto, plugin: str) -> None:
    methods = {method.name: method for method in file.service[0].method}
    scope = _Scope()
    # A hashed method has no other name, so it chooses first.
    for name in sorted(methods, key=lambda name: (not is_hashed(name), _plainness(name))):
        if not scope.take(_symbols.of_method(name)) and not is_hashed(name):
            methods[name].name = hashed_method_of(tool_of(plugin, name))


def _rename_messages(file: FileDescriptorProto, scope: _Scope) -> None:
    messages = {message.name: message for message in file.message_type}
    names = scope.settle(
        sorted(messages, key=_plainness),
        lambda name, spelling: _symbols.of_message(messages[name], spelling),
        lambda name: _spellings(name[:_LONGEST_STEM], number_of(name, "message")),
    )
    renamed = partial(_renamed_type, package=file.package, names=names)
    for method in file.service[0].method:
        method.input_type, method.output_type = renamed(method.input_type), renamed(method.output_type)
    for name, message in messages.items():
        message.name = names[name]
        for holder in (message, *message.nested_type):
            for field in holder.field:
                if field.type_name:
                    field.type_name = renamed(field.type_name)


def _renamed_type(full_name: str, package: str, names: Mapping[str, str]) -> str:
    _, message, *inner = full_name.removeprefix(f".{PACKAGE}.").split(".")
    return ".".join(["", package, names[message], *inner])


def _rename_values(message: DescriptorProto, scope: _Scope) -> None:
    values = {value.name: value for enum in message.enum_type for value in enum.value if value.number}
    names = scope.settle(
        sorted(values, key=_plainness),
        lambda _, spelling: _symbols.of_value(message.name, spelling),
        lambda name: _spellings(name, values[name].number),
    )
    for name, value in values.items():
        value.name = names[name]


def _rename_fields(message: DescriptorProto) -> None:
    fields = {field.name: field for field in message.field}
    # The fields that every request or response has are numbered from 1, and choose first.
    names = _Scope().settle(
        sorted(fields, key=lambda name: (fields[name].number >= LOWEST_NUMBER, _plainness(name))),
        lambda name, spelling: _symbols.of_field(fields[name], spelling),
        lambda name: _spellings(name, fields[name].number),
    )
    for name, field in fields.items():
        field.name = names[name]


def _plainness(name: str) -> tuple[int, str]:
    """Sorts the shorter name first, and then the one in lower case."""
    return len(name), name.swapcase()


def _spellings(name: str, number: int) -> Iterator[str]:
    yield f"{name}_"
    yield f"{name}_{number}"
    for attempt in count(number):  # It is the start of the name that is reserved.
        yield f"X{name.strip('_')}_{attempt}"
