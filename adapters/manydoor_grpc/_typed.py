"""The services `manydoor.tools.<plugin>.Tools` and `Streams`. A method is built at its first call."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from manydoor import Channel, Failure, Gateway, Reply, Spec
from manydoor.doors import Unknown, Workload
from manydoor_grpc._calls import Context
from manydoor_grpc._codec import Codec
from manydoor_grpc._names import hashed_method_of, is_hashed, method_of, package_of, tool_of
from manydoor_grpc._proto_file import SERVICE_NAME
from manydoor_grpc._shapes import STALE_CLIENT_HINT


class TypedServices:
    """Serves every typed method. Each call leaves one audit entry, even if it never reaches its tool."""

    def __init__(self, gateway: Gateway) -> None:
        self._gateway = gateway
        self._host = gateway.app
        self._codecs: dict[tuple[str, str], Codec] = {}

    def forget(self) -> None:
        """Drop the methods that have been built, since the tools have changed. Safe on any thread."""
        self._codecs = {}

    async def call(
        self, plugin: str, method: str, streams: bool, raw: bytes, channel: Channel, context: Context
    ) -> bytes | None:
        """Serve one typed call. If it `streams`, its responses are written to `context`.

        Raises:
            Failure: The call failed, or its request does not fit the tool's present parameters.
        """
        codecs = self._codecs  # If the tools change meanwhile, what is built here is forgotten too.
        codec = codecs.get((plugin, method))
        # A plugin may give each caller a tool of its own under one name.
        if codec is None or codec.spec is not self._gateway.ready_spec(
            "tool", codec.spec.name, channel.caller
        ):
            codec = codecs[plugin, method] = await self._codec_for(plugin, method, channel, codec)
        name = codec.spec.name
        with Workload(self._host.config.limits) as workload:
            try:
                arguments, accept_json = await workload.read(raw, codec.decode)
            except Failure:
                with self._recording_refusal(name, channel):
                    await self._allowed_spec(name, channel)  # A refused caller learns nothing of the fields.
                    raise
            if streams:
                await self._stream(codec, arguments, accept_json, channel, context)
                return None
            reply = await self._gateway.request("tool", name, arguments, channel)
            return await workload.write(reply, codec.encode, accept_json)

    async def _stream(
        self, codec: Codec, arguments: dict[str, Any], accept_json: bool, channel: Channel, context: Context
    ) -> None:
        async def send(reply: Reply) -> None:
            with Workload(self._host.config.limits) as workload:
                await context.write(await workload.write(reply, codec.encode, accept_json))

        reply = await self._gateway.request("tool", codec.spec.name, arguments, channel._replace(items=send))
        if not reply.spec.streams:
            await send(reply)

    async def _codec_for(self, plugin: str, method: str, channel: Channel, latest: Codec | None) -> Codec:
        with self._recording_refusal(f"{package_of(plugin)}.{SERVICE_NAME}/{method}", channel):
            name = latest.spec.name if latest else await self._tool_name(plugin, method, channel)
        with self._recording_refusal(name, channel):
            spec = await self._allowed_spec(name, channel)
            if latest and latest.spec is spec:
                return latest
            return await self._host.in_thread(Codec, spec, self._host.config.limits)

    async def _tool_name(self, plugin: str, method: str, channel: Channel) -> str:
        if is_hashed(method):
            specs = await self._host.in_thread(self._gateway.specs, "tool", channel.caller)
            candidates = [spec.name for spec in specs if spec.plugin == plugin]
        else:
            candidates = [tool_of(plugin, method)]
        for name in candidates:
            if method in (method_of(name), hashed_method_of(name)):
                return name
        raise Unknown(f"There is no method called {method}. {STALE_CLIENT_HINT}")

    async def _allowed_spec(self, name: str, channel: Channel) -> Spec:
        return await self._host.in_thread(self._gateway.spec, "tool", name, channel.caller)

    @contextmanager
    def _recording_refusal(self, name: str, channel: Channel) -> Iterator[None]:
        try:
            yield
        except Failure as failure:
            self._gateway.record_refusal("tool", name, failure, channel)
            raise
