import asyncio
import contextlib
import json

from manydoor import Channel, Failure, parse_json, too_large
from manydoor.access import RateLimited, Unauthenticated, endpoint


async def serve(gateway, launch):
    where = endpoint(launch, default="127.0.0.1:9000")  # Applies the rules on loopback, TLS and tokens.
    limits = gateway.app.config.limits

    async def answer(reader):
        match parse_json(await read_line(reader, limits), limits):
            case {"token": str(token), "kind": "tool" | "resource" | "prompt" as kind, **request}:
                caller = await where.guard.admit(f"Bearer {token}")
            case _:
                raise Failure('Send {"token", "kind"}, and "name" to make a call.', "invalid_argument")
        if "name" not in request:
            specs = await gateway.app.in_thread(gateway.specs, kind, caller)
            return {"list": [spec.to_json() for spec in specs]}
        name, arguments = str(request["name"]), request.get("arguments", {})
        reply = await gateway.request(kind, name, arguments, Channel(caller))
        return {"value": reply.value, **reply.marks}

    async def converse(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(EOFError, ConnectionError):
            while not launch.stopping.is_set():
                try:
                    reply = await answer(reader)
                except (Unauthenticated, RateLimited) as refusal:
                    reply = {"error": {"code": "permission_denied", "message": str(refusal)}}
                except Failure as failure:
                    reply = {"error": {"code": failure.code, "message": failure.message}}
                writer.write(json.dumps(reply).encode() + b"\n")
                await writer.drain()

    bound, tls = where.socket(), where.ssl_context()
    server = await asyncio.start_server(converse, sock=bound, ssl=tls, limit=limits.message_bytes)
    launch.ready(where.address_of(bound))
    await launch.stopping.wait()
    server.close()
    await launch.drain()


async def read_line(reader, limits):
    try:
        return await reader.readuntil()
    except asyncio.LimitOverrunError as overrun:
        await reader.readexactly(overrun.consumed)
    while True:  # Drop the rest of the line, so that the connection lives on.
        try:
            await reader.readuntil()
            raise too_large("request", limits)
        except asyncio.LimitOverrunError as overrun:
            await reader.readexactly(overrun.consumed)
