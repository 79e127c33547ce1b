"""Server reflection, which shows each caller only what that caller may use."""

from collections.abc import Iterable, Iterator

from google.protobuf import descriptor_pool, duration_pb2
from google.protobuf.descriptor import ServiceDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.rpc import error_details_pb2
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from manydoor import Caller, Channel, Gateway, Spec
from manydoor_grpc import manydoor_v1_pb2
from manydoor_grpc._calls import Context
from manydoor_grpc._layout import files
from manydoor_grpc._messages import parse

# With the error details, so that a client such as grpcurl can print them.
_FIXED_MODULES = (manydoor_v1_pb2, health_pb2, reflection_pb2, duration_pb2, error_details_pb2)
_MOST_VIEWS = 32


class Reflection:
    """Serves v1 and v1alpha, whose messages are the same on the wire."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._views: dict[tuple[str, ...], tuple[list[Spec], _View]] = {}
        """By the names of the tools that a caller may use, each with those tools."""

    def forget(self) -> None:
        """Drop what has been built, since the tools have changed. Safe on any thread."""
        self._views = {}

    async def answer(self, raw: bytes, channel: Channel, context: Context) -> None:
        """Answer each request of one stream. Raises `Failure` for one that is malformed."""
        while isinstance(raw, bytes):
            view = await self._gateway.app.in_thread(self._view_for, channel.caller)
            for response in view.responses(raw, context):
                await context.write(response)
            raw = await context.read()

    def _view_for(self, caller: Caller) -> "_View":
        tools = [spec for spec in self._gateway.served(caller) if spec.kind == "tool"]
        names = tuple(spec.name for spec in tools)
        built_from, view = self._views.get(names, (None, None))
        if view is None or built_from != tools:
            view = _View(files(tools, self._gateway.app.config.limits, self._gateway.report))
            if len(self._views) >= _MOST_VIEWS:
                self.forget()
            self._views[names] = tools, view
        return view


class _View:
    """The services that one caller sees."""

    def __init__(self, typed_files: Iterable[FileDescriptorProto]) -> None:
        self._typed_files = {file.name: file.SerializeToString() for file in typed_files}
        fixed_files = [module.DESCRIPTOR.serialized_pb for module in _FIXED_MODULES]
        pool = descriptor_pool.DescriptorPool()
        services: list[ServiceDescriptor] = []
        for file in (*fixed_files, *self._typed_files.values()):
            services += pool.AddSerializedFile(file).services_by_name.values()
        self._servicer = reflection.ReflectionServicer([service.full_name for service in services], pool)
        self._service_of_method = {
            method.full_name: service.full_name for service in services for method in service.methods
        }

    def responses(self, raw: bytes, context: Context) -> Iterator[bytes]:
        """Yield the answers to one request. Raises `Failure` if it is malformed."""
        request = parse(reflection_pb2.ServerReflectionRequest, raw)
        if request.file_containing_symbol in self._service_of_method:  # A pool finds no method by name.
            request.file_containing_symbol = self._service_of_method[request.file_containing_symbol]
        for response in self._servicer.ServerReflectionInfo([request], context):
            # A pool drops comments, which `grpcurl describe` would show, so our own copies are sent.
            found = response.file_descriptor_response.file_descriptor_proto
            for index, file in enumerate(found):
                name = FileDescriptorProto.FromString(file).name
                found[index] = self._typed_files.get(name, file)
            yield response.SerializeToString()
