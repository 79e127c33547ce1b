"""An MCP server that wants a bearer token for everything, and its identity provider, on one loopback port."""

import base64
import hashlib
import json
import secrets
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOOLS = [
    {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
    for name in ("whoami", "echo", "audit")
]


class Guarded(ThreadingHTTPServer):
    """It rotates refresh tokens, and takes one that comes twice as stolen, as strict providers do."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/mcp"
        self.lock = threading.Lock()
        self.registers = True
        self.is_down = False
        self.lifetime = 3600
        self.person = "ann"
        """Who signs in next. None declines."""
        self.clients = {}
        self.codes = {}
        self.access = {}
        self.refresh = {}
        self.refreshes = 0
        self.requests = []
        """The method and headers of each MCP request."""

    def issue(self, person, scope="read"):
        # Short plain words, which only a redactor that knows them would hide.
        access, refresh = (f"{person}{kind}{secrets.randbelow(10**6)}word" for kind in ("day", "year"))
        self.access[access] = self.refresh[refresh] = (person, scope)
        tokens = {"access_token": access, "refresh_token": refresh, "token_type": "Bearer"}
        return tokens | {"scope": scope, "expires_in": self.lifetime}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=None, **headers):
        self.send_response(status)
        for name, value in {"content_type": "application/json", **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode() if body else b"")

    def do_GET(self):
        server, target = self.server, urlsplit(self.path)
        if target.path == "/.well-known/oauth-protected-resource/mcp":
            metadata = {"resource": server.url, "authorization_servers": [server.origin]}
            return self.reply(200, metadata | {"scopes_supported": ["read"]})
        if target.path == "/.well-known/oauth-authorization-server":
            kinds = ["authorization", "token", "revocation", *["registration"] * server.registers]
            metadata = {f"{kind}_endpoint": f"{server.origin}/{kind}" for kind in kinds}
            return self.reply(
                200, metadata | {"issuer": server.origin, "code_challenge_methods_supported": ["S256"]}
            )
        if target.path == "/authorization":
            query, code = dict(parse_qsl(target.query)), secrets.token_hex(8)
            server.codes[code] = query
            answer = {"code": code} if server.person else {"error": "access_denied"}
            answer["state"] = query["state"]
            return self.reply(302, location=f"{query['redirect_uri']}?{urlencode(answer)}")
        return self.reply(405 if target.path == "/mcp" else 404)

    def do_DELETE(self):
        self.reply(200)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        with self.server.lock:
            getattr(self, self.path.strip("/"))(body)

    def registration(self, body):
        client = json.loads(body) | {"client_id": secrets.token_hex(8), "token_endpoint_auth_method": "none"}
        self.server.clients[client["client_id"]] = None
        self.reply(201, client)

    def token(self, body):
        server, form = self.server, dict(parse_qsl(body))
        if server.is_down:
            return self.reply(503)
        if server.clients.get(form.get("client_id"), "unknown") != form.get("client_secret"):
            return self.reply(401, {"error": "invalid_client"})
        if asked := server.codes.pop(form.get("code"), None):
            digest = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            if (digest.decode().rstrip("="), server.url) == (asked["code_challenge"], form["resource"]):
                return self.reply(200, server.issue(server.person, asked["scope"]))
        if grant := server.refresh.pop(form.get("refresh_token"), None):
            server.refreshes += 1
            return self.reply(200, server.issue(*grant))
        server.refresh.clear()
        return self.reply(400, {"error": "invalid_grant"})

    def revocation(self, body):
        for tokens in (self.server.access, self.server.refresh):
            tokens.pop(dict(parse_qsl(body))["token"], None)
        self.reply(200)

    def mcp(self, body):
        message = json.loads(body)
        self.server.requests.append((message["method"], {k.lower(): v for k, v in self.headers.items()}))
        token = self.headers.get("authorization", "").removeprefix("Bearer ")
        if token not in self.server.access:
            return self.reply(401, www_authenticate="Bearer")
        person, scope = self.server.access[token]
        session = self.headers.get("mcp-session-id") or secrets.token_hex(8)
        match message:
            case {"method": "initialize"}:
                info = {"name": "guarded", "version": "1"}
                result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
            case {"method": "tools/list"}:
                result = {"tools": [*TOOLS, TOOLS[0] | {"name": f"for_{person}"}]}
            case {"params": {"name": "audit"}} if "admin" not in scope:
                return self.reply(
                    403, www_authenticate='Bearer error="insufficient_scope", scope="admin $(x)"'
                )
            case {"params": {"name": "echo"}}:
                result = {"content": [{"type": "text", "text": f"I was shown {token} today"}]}
            case {"method": "tools/call"}:
                result = {
                    "content": [],
                    "structuredContent": {"person": person, "seat": int(session, 16) % 10**9},
                }
            case {"id": id}:
                return self.reply(
                    200, {"jsonrpc": "2.0", "id": id, "error": {"code": -32601, "message": "No."}}
                )
            case _:
                return self.reply(202)
        return self.reply(
            200, {"jsonrpc": "2.0", "id": message["id"], "result": result}, mcp_session_id=session
        )


@contextmanager
def guarded_server():
    with Guarded() as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
