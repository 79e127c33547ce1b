"""Plain clients of the network doors that never retry, and a project to point them at."""

import json
import re
import shutil
import socket
import ssl
from pathlib import Path

import grpc
import httpx

from manydoor.testing import Stage
from manydoor_grpc import manydoor_v1_pb2 as v1

DOORS = ["grpc", "mcp-http"]
BOTH = [f"{door}=127.0.0.1:0" for door in DOORS]
PAGE = Path(__file__).parents[2] / "docs/operating.md"

_STATUSES = {401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED"}


class Refused(Exception):
    """Its text starts with a gRPC status name, whichever the door."""


def shown(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)[1]


def stage_in(root, config="", **env):
    shutil.copy(Path(__file__).with_name("desk.py"), root)
    (root / "manydoor.toml").write_text(f'load = ["desk.py"]\n{config}')
    return Stage(root, env)


def ran(root):
    """Each job that started, with its process."""
    lines = (root / "ran").read_text().splitlines() if (root / "ran").exists() else []
    return [(job, int(pid)) for job, pid in map(str.split, lines)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Wire:
    """One connection. With `ca` it uses TLS, and with `identity` it shows IDENTITY.pem."""

    def __init__(self, door, address, token=None, ca=None, identity=None, **headers):
        self.headers = headers | ({"authorization": f"Bearer {token}"} if token else {})
        self.door = door
        pem, key = (identity.with_suffix(end) for end in (".pem", ".key")) if identity else (None, None)
        if door == "grpc":
            options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
            options.append(("grpc.enable_retries", 0))
            if ca:
                files = (file and file.read_bytes() for file in (ca, key, pem))
                self.link = grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), options)
            else:
                self.link = grpc.insecure_channel(address, options)
        else:
            context = ssl.create_default_context(cafile=ca) if ca else False
            if identity:
                context.load_cert_chain(pem, key)
            url = f"{'https' if ca else 'http'}://{address}"
            self.link = httpx.Client(base_url=url, verify=context, trust_env=False, timeout=60)

    def __enter__(self):
        return self

    def __exit__(self, *raised):
        self.link.close()

    def call(self, name, **arguments):
        send = {"grpc": self._grpc, "mcp-http": self._http, "rest": self._rest}[self.door]
        return send(f"desk_{name}", arguments)

    def _grpc(self, name, arguments):
        request = v1.CallToolRequest(name=name, arguments_json=json.dumps(arguments)).SerializeToString()
        call = self.link.unary_unary("/manydoor.v1.Capabilities/CallTool")
        try:
            reply = call(request, metadata=tuple(self.headers.items()), timeout=60)
        except grpc.RpcError as error:
            raise Refused(f"{error.code().name}: {error.details()}") from None
        return json.loads(v1.CallToolResponse.FromString(reply).result_json)

    def _rest(self, name, arguments):
        response = self._post(f"/v1/tools/{name}", arguments, {})
        if error := response.json().get("error"):
            raise Refused(f"{_STATUSES.get(response.status_code, error['code'].upper())}: {error['message']}")
        return response.json()["result"]

    def _post(self, path, message, headers):
        try:
            return self.link.post(path, json=message, headers=headers | self.headers)
        except (httpx.TransportError, ssl.SSLError) as error:
            raise Refused(f"UNAVAILABLE: {error!r}") from None

    def _http(self, name, arguments):
        params = {"name": name, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        headers = {"accept": "application/json, text/event-stream", "mcp-protocol-version": "2025-11-25"}
        response = self._post("/mcp", message, headers)
        if response.status_code != 200:
            raise Refused(f"{_STATUSES.get(response.status_code, response.status_code)}: {response.text}")
        result = json.loads(response.text.rpartition("data: ")[2])["result"]
        if result.get("isError"):
            code = result["_meta"]["manydoor/error"]["code"]
            raise Refused(f"{code.upper()}: {result['content'][0]['text']}")
        return result["structuredContent"]["result"]


def call(server, door, name, **arguments):
    """One call on a connection of its own."""
    with Wire(door, server.addresses[door], server.token) as wire:
        return wire.call(name, **arguments)
