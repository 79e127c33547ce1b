"""`manydoor export proto`: the files from which `protoc` makes clients."""

from importlib.resources import files as package_files

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from manydoor import App, Failure
from manydoor_grpc._layout import files
from manydoor_grpc._portable import make_portable
from manydoor_grpc._proto_file import CommentPath, field_path, method_path, value_path

_GENERIC_FILE = "manydoor_v1.proto"
_HEADER = "// Made by `manydoor export proto`. An absent field takes the tool's default."
_ABOUT_STREAMS = "// The same tools. Each response of a generator holds the next few of its items."
_INDENT = "  "
_IN_COMMENTS = {
    "\\\n": "\\ .\n",  # In C++ a backslash would join the next line to the comment.
    "+build": "+ build",  # Go would take it for a build constraint.
    "\N{BYTE ORDER MARK}": "",  # Go allows none inside a file.
}


def proto(app: App) -> dict[str, str]:
    """The text of each file by its name: the generic service, and the tools that `[doors.grpc]` allows.

    Raises:
        Failure: A tool can have no typed method.
    """

    def refuse(problem: str) -> None:
        raise Failure(f"The export would be incomplete. {problem}", "unavailable")

    generic = package_files(__package__).joinpath(_GENERIC_FILE).read_text(encoding="utf-8")
    texts = {_GENERIC_FILE: generic}
    for file in files(app.gateway("grpc").specs("tool"), app.config.limits, refuse):
        make_portable(file)
        texts[file.name] = _Printer(file).text()
    return texts


class _Printer:
    """Spells a descriptor that `ProtoFile` built as the source of a .proto file."""

    def __init__(self, file: FileDescriptorProto) -> None:
        self._file = file
        locations = file.source_code_info.location
        self._comments = {tuple(location.path): location.leading_comments for location in locations}

    def text(self) -> str:
        """The whole file."""
        lines = [_HEADER, 'syntax = "proto3";', "", f"package {self._file.package};", ""]
        lines += [f'option go_package = "{self._file.options.go_package}";', "", *self._services()]
        for index, message in enumerate(self._file.message_type):
            lines += ["", *self._message(index, message)]
        return "\n".join(lines) + "\n"

    def _services(self) -> list[str]:
        service, streams = self._file.service
        body = []
        for index, method in enumerate(service.method):
            # gRPC's C++ generator takes a `$` in a method's comment for a variable of its own, and aborts.
            body += [
                line.replace("$", "\N{FULLWIDTH DOLLAR SIGN}") for line in self._comment(method_path(index))
            ]
            body.append(f"rpc {method.name}({method.input_type}) returns ({method.output_type});")
        streaming = [
            f"rpc {method.name}({method.input_type}) returns (stream {method.output_type});"
            for method in streams.method
        ]
        return [
            *_block(f"service {service.name}", body),
            "",
            _ABOUT_STREAMS,
            *_block(f"service {streams.name}", streaming),
        ]

    def _message(self, message_index: int, message: DescriptorProto) -> list[str]:
        body = []
        for index, field in enumerate(message.field):
            body += self._comment(field_path(message_index, index))
            option = f' [json_name = "{field.json_name}"]' if "_" in field.name else ""
            body.append(f"{self._labelled_type(field, message)} {field.name} = {field.number}{option};")
        for enum in message.enum_type:
            values = []
            for index, value in enumerate(enum.value):
                values += self._comment(value_path(message_index, index))
                values.append(f"{value.name} = {value.number};")
            body += _block(f"enum {enum.name}", values)
        return _block(f"message {message.name}", body)

    def _labelled_type(self, field: Field, message: DescriptorProto) -> str:
        if message.nested_type:  # Only a map has one: its entry.
            _, value = message.nested_type[0].field
            return f"map<string, {self._type(value)}>"
        if field.label == Field.LABEL_REPEATED:
            return f"repeated {self._type(field)}"
        if field.proto3_optional:
            return f"optional {self._type(field)}"
        return self._type(field)

    def _type(self, field: Field) -> str:
        if field.type_name:
            return field.type_name.removeprefix(f".{self._file.package}.")
        return Field.Type.Name(field.type).removeprefix("TYPE_").lower()

    def _comment(self, path: CommentPath) -> list[str]:
        text = self._comments.get(path, "")
        for harmful, harmless in _IN_COMMENTS.items():
            text = text.replace(harmful, harmless)
        return [f"//{line}" for line in text.splitlines()]


def _block(heading: str, body: list[str]) -> list[str]:
    return [f"{heading} {{", *(_INDENT + line for line in body), "}"]
