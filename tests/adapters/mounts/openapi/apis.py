"""An HTTP server that notes each request and answers as it is told, and projects that mount it."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.adapters.mounts.projects import project

TEXT = {"type": "string"}
JSON = {"content-type": "application/json"}


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.seen.append(Seen(self.command, self.path, headers, body))
        status, headers, body = self.server.answers.pop(0) if self.server.answers else (200, JSON, b"{}")
        if status is None:
            body()
            return
        self.send_response(status)
        for name, value in (headers | {"content-length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen, self.answers = [], []

    def will(self, status=200, body=b"", **headers):
        """Queue an answer. With no status, `body` is called, and the connection then closed."""
        self.answers.append((status, {name.replace("_", "-"): text for name, text in headers.items()}, body))

    def handle_error(self, *_):
        pass  # A client may leave before it has read all.


@contextmanager
def serving():
    with Server() as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()


def document(paths, **more):
    return {"openapi": "3.0.3", "info": {"title": "Pets", "version": "1"}, "paths": paths} | more


def operation(*parameters, name="op", **more):
    return {"operationId": name, "parameters": list(parameters)} | more


def parameter(name, location="query", schema=TEXT, **more):
    return {"name": name, "in": location, "schema": schema} | more


def body(schema, media_type="application/json", required=True, **more):
    return {"required": required, "content": {media_type: {"schema": schema} | more}}


def fields(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def reference(name):
    return {"$ref": f"#/components/schemas/{name}"}


def api_project(folder, source, table):
    text = source if isinstance(source, bytes) else json.dumps(source).encode()
    (folder / "pets.json").write_bytes(text)
    return project(folder, f"[mounts.pets]\nopenapi = 'pets.json'\n{table}")


def info(app):
    return next(plugin for plugin in app.catalog.plugins() if plugin.name == "pets")


def specs(app):
    return {spec.name.removeprefix("pets_"): spec for spec in info(app).specs}
