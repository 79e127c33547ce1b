"""Builds the descriptor of one plugin's protobuf file, with its comments. It knows nothing of schemas."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from google.protobuf import descriptor_pool, message_factory
from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    EnumDescriptorProto,
    FileDescriptorProto,
    ServiceDescriptorProto,
)
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from manydoor.doors import printable
from manydoor_grpc._shapes import SCALARS, Shape

SERVICE_NAME = "Tools"
STREAMS_NAME = "Streams"
"""The service with the same methods and messages, each of which returns a stream."""

CommentPath = tuple[int, ...]
"""Where a descriptor files a comment: the field numbers and indexes that lead to what it describes."""


def method_path(method: int) -> CommentPath:
    """The path of a method of the service `Tools`, by index."""
    return FileDescriptorProto.SERVICE_FIELD_NUMBER, 0, ServiceDescriptorProto.METHOD_FIELD_NUMBER, method


def field_path(message: int, field: int) -> CommentPath:
    """The path of a message's field, by their indexes."""
    return FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER, message, DescriptorProto.FIELD_FIELD_NUMBER, field


def value_path(message: int, value: int) -> CommentPath:
    """The path of a value of a message's one enum, by their indexes."""
    enum = FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER, message, DescriptorProto.ENUM_TYPE_FIELD_NUMBER, 0
    return *enum, EnumDescriptorProto.VALUE_FIELD_NUMBER, value


class ProtoFile:
    """A file with the services `Tools` and `Streams`, which grows by a message, field or method at a time."""

    def __init__(self, package: str) -> None:
        # A flat name, since stubs generated under `manydoor/` would collide with the Python package.
        name = f"{package.replace('.', '_')}.proto"
        self.descriptor = FileDescriptorProto(name=name, package=package, syntax="proto3")
        self._methods = self.descriptor.service.add(name=SERVICE_NAME).method
        self._streaming_methods = self.descriptor.service.add(name=STREAMS_NAME).method
        self._message_indexes: dict[str, int] = {}

    @cached_property
    def built(self) -> Any:
        """The file's `FileDescriptor`. It lacks whatever is added after its first use."""
        return descriptor_pool.DescriptorPool().AddSerializedFile(self.descriptor.SerializeToString())

    def message_class(self, name: str) -> Any:
        """The class of a message of `built`."""
        return message_factory.GetMessageClass(self.built.message_types_by_name[name])

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Take back the messages and comments that the block added, if it raises. The error passes on."""
        messages, comments = self.descriptor.message_type, self.descriptor.source_code_info.location
        message_count, comment_count = len(messages), len(comments)
        try:
            yield
        except Exception:
            del messages[message_count:]
            del comments[comment_count:]
            raise

    def add_method(self, name: str, request: str, response: str, comment: str) -> None:
        """Add a method to both services, given the names of its messages."""
        self._comment(method_path(len(self._methods)), comment)
        request, response = self._full_name(request), self._full_name(response)
        self._methods.add(name=name, input_type=request, output_type=response)
        self._streaming_methods.add(
            name=name, input_type=request, output_type=response, server_streaming=True
        )

    def add_message(self, name: str) -> DescriptorProto:
        """Add an empty message. If `name` is taken, underscores are added to it."""
        while name in self._message_indexes:
            name += "_"
        self._message_indexes[name] = len(self.descriptor.message_type)
        return self.descriptor.message_type.add(name=name)

    def add_field(
        self, message: DescriptorProto, name: str, number: int, shape: Shape, comment: str = ""
    ) -> Field:
        """Add a field that is neither `optional` nor `repeated`."""
        if comment:
            self._comment(field_path(self._message_indexes[message.name], len(message.field)), comment)
        field = message.field.add(name=name, json_name=name, number=number, label=Field.LABEL_OPTIONAL)
        is_scalar = shape.type.islower()
        if is_scalar:
            field.type = Field.Type.Value(f"TYPE_{shape.type.upper()}")
        else:
            field.type = Field.TYPE_ENUM if shape.kind == "enum" else Field.TYPE_MESSAGE
            field.type_name = self._full_name(shape.type)
        return field

    def add_optional_field(
        self, message: DescriptorProto, name: str, number: int, shape: Shape, comment: str
    ) -> None:
        """Add a field whose absence can be told from its zero."""
        field = self.add_field(message, name, number, shape, comment)
        if field.type != Field.TYPE_MESSAGE:  # A descriptor spells `optional` as a oneof with one member.
            field.proto3_optional = True
            field.oneof_index = len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{number}")

    def add_list(self, name: str, item: Shape) -> str:
        """Add a message with the one field `repeated items`, and return its name."""
        message = self.add_message(name)
        field = self.add_field(message, "items", 1, item)
        field.label = Field.LABEL_REPEATED
        return message.name

    def add_map(self, name: str, item: Shape) -> str:
        """Add a message with the one field `entries`, a map from strings, and return its name."""
        message = self.add_message(name)
        entry = message.nested_type.add(name="EntriesEntry", options={"map_entry": True})
        self.add_field(entry, "key", 1, SCALARS["string"])
        self.add_field(entry, "value", 2, item)
        field = self.add_field(message, "entries", 1, Shape(f"{message.name}.{entry.name}", "map"))
        field.label = Field.LABEL_REPEATED
        return message.name

    def add_enum(self, name: str, values: list[tuple[str, int, str]]) -> str:
        """Add an enum whose values are each a name, a number and a comment, and return its name.

        A message round the enum gives its values a scope, so that they keep their own spelling.
        """
        message = self.add_message(name)
        enum = message.enum_type.add(name="Enum", value=[{"name": "UNSPECIFIED", "number": 0}])
        for identifier, number, comment in values:
            if comment:
                self._comment(value_path(self._message_indexes[message.name], len(enum.value)), comment)
            enum.value.add(name=identifier, number=number)
        return f"{message.name}.{enum.name}"

    def _full_name(self, name: str) -> str:
        return f".{self.descriptor.package}.{name}"

    def _comment(self, path: CommentPath, text: str) -> None:
        # Code generators paste comments into docstrings and block comments, where these would end them.
        text = printable(text).replace("\\", "\\\\").replace('"""', "'''").replace("*/", "* /")
        lines = "".join(f" {line}".rstrip() + "\n" for line in text.strip().splitlines())
        if lines:
            self.descriptor.source_code_info.location.add(path=path, span=(0, 0, 0), leading_comments=lines)
