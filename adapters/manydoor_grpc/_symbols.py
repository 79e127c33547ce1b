"""The symbols that `protoc` and its generators make of each name. Two names that share one do not compile.

Each function returns None for a name that is reserved.
"""

import re

from google.protobuf.descriptor_pb2 import DescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from manydoor_grpc import _reserved_names as reserved

Symbols = set[tuple[str, str]]
"""Pairs of a scope, such as a language, and an identifier in it."""

# Java makes a file of each class, and a file's name has at most 255 bytes.
_LONGEST_MESSAGE_NAME = 140
_CPP_ENUM_SUFFIXES = (
    "UNSPECIFIED",
    "IsValid",
    "Name",
    "Parse",
    "descriptor",
    "internal_data_",
    "Enum_MIN",
    "Enum_MAX",
    "Enum_ARRAYSIZE",
)
# Beside `getX`, Java has these for each type of field.
_JAVA_SUFFIXES = {
    Field.TYPE_STRING: ("Bytes",),
    Field.TYPE_ENUM: ("Value",),
    Field.TYPE_MESSAGE: ("Builder", "OrBuilder", "FieldBuilder"),
}
_HELD_BY_POINTER = (Field.TYPE_STRING, Field.TYPE_BYTES, Field.TYPE_MESSAGE)


def of_method(name: str) -> Symbols | None:
    """The symbols of a method, within its service."""
    if reserved.is_reserved_method(name):
        return None
    constant = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).upper()
    method = re.sub(r"_+(.?)", lambda found: found[1].upper(), name)
    return {("go", _in_go(name)), ("java", method), ("java constant", constant)}


def of_message(message: DescriptorProto, name: str) -> Symbols | None:
    """The symbols of a message and of the enum or map inside it, within their file."""
    if len(name) > _LONGEST_MESSAGE_NAME:
        return None
    go, cpp = [_in_go(name)], [name, f"{name}DefaultTypeInternal"]
    if message.enum_type:
        go += [f"{_in_go(name)}_{suffix}" for suffix in ("Enum", "Enum_name", "Enum_value", "UNSPECIFIED")]
        cpp += [f"{name}_Enum", *(f"{name}_Enum_{suffix}" for suffix in _CPP_ENUM_SUFFIXES)]
    if message.nested_type:
        cpp.append(f"{name}_EntriesEntry_DoNotUse")
    # Class files that differ only in case overwrite each other on macOS and Windows.
    java = [name.lower(), f"{name}OrBuilder".lower()]
    return _scoped("go", go) | _scoped("c++", cpp) | _scoped("java", java)


def of_value(message: str, name: str) -> Symbols | None:
    """The symbols of a value of the enum inside `message`, within their file."""
    if reserved.is_reserved_value(name) or name.startswith(message):
        return None
    return {
        (f"protoc {message}", name.replace("_", "").lower().removeprefix("enum")),
        ("go", f"{_in_go(message)}_{name}"),
        ("c++", f"{message}_Enum_{_in_cpp(name)}"),
        *_scoped(f"java {message}", [name, f"{name}_VALUE"]),
    }


def of_field(field: Field, name: str) -> Symbols | None:
    """The symbols of a field, within its message. Accessors that overload each other are left out."""
    cpp, java, go = _in_cpp(name.lower()), _in_java(name), _in_go(name)
    if reserved.is_reserved_field(cpp=cpp, java=java, go=go):
        return None
    prefixes = ["", "clear_"]
    if field.proto3_optional or field.type == Field.TYPE_MESSAGE:
        prefixes.append("has_")
    if field.type in _HELD_BY_POINTER:
        prefixes += ["mutable_", "release_"]
    if field.type == Field.TYPE_MESSAGE:
        prefixes.append("unsafe_arena_release_")
    return {
        ("protoc", name.replace("_", "").lower()),  # The rule of protoc 21, which is the strictest.
        *_scoped("c++", [prefix + cpp for prefix in prefixes]),
        *_scoped("java", [java + suffix for suffix in ("", *_JAVA_SUFFIXES.get(field.type, ()))]),
        ("go", go),
    }


def _scoped(scope: str, identifiers: list[str]) -> Symbols:
    return {(scope, identifier) for identifier in identifiers}


def _in_cpp(name: str) -> str:
    return f"{name}_" if name in reserved.CPP_KEYWORDS else name


def _in_java(name: str) -> str:
    """`top_10x` is `Top10X`."""
    return re.sub(r"(?<![A-Za-z])[a-z]", lambda found: found[0].upper(), name).replace("_", "")


def _in_go(name: str) -> str:
    """`top_10x` is `Top_10X`, and `_id` is `XId`."""
    name = re.sub(r"^_", "X_", name) if re.match(r"_[a-z]", name) else re.sub(r"^_", "X", name)
    return re.sub(r"(?:_|(?<![A-Za-z]))([a-z])", lambda found: found[1].upper(), name)
