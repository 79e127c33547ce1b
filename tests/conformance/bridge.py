"""Carries MCP between HTTP and one server's standard streams, since the suite speaks only HTTP.

It changes no message and answers none itself. The suite's scenarios take turns, so they share the server.
"""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import SimpleQueue

from mcp.shared.inbound import ERROR_CODE_HTTP_STATUS

SUBSCRIPTION = "io.modelcontextprotocol/subscriptionId"


class Bridge(ThreadingHTTPServer):
    def __init__(self, process):
        super().__init__(("127.0.0.1", 0), Post)
        self.process = process
        self.writing = threading.Lock()
        self.waiting = {}
        """The queue of each unanswered request, by id and oldest first."""

    def tell_server(self, message):
        with self.writing:
            self.process.stdin.write(json.dumps(message).encode() + b"\n")
            self.process.stdin.flush()

    def hear_server(self):
        for line in self.process.stdout:
            message = json.loads(line)
            if "method" in message:  # It belongs to the stream that it names, or else to the latest request.
                meta = message.get("params", {}).get("_meta", {})
                latest = next(reversed(list(self.waiting)), None)
                queue = self.waiting.get(meta.get(SUBSCRIPTION, latest))
            else:
                queue = self.waiting.pop(message["id"], None)
            if queue:
                queue.put(message)


class Post(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if "method" not in message or "id" not in message:
            self.server.tell_server(message)
            self.begin(202, "text/plain")
            return
        queue = self.server.waiting[message["id"]] = SimpleQueue()
        self.server.tell_server(message)
        with suppress(ConnectionError):
            self.relay(queue)

    def do_GET(self):
        self.begin(405, "text/plain")

    def relay(self, queue):
        message = queue.get()
        if "method" not in message:
            is_modern = self.headers.get("mcp-protocol-version", "") > "2025-11-25"
            code = message.get("error", {}).get("code") if is_modern else None
            self.begin(ERROR_CODE_HTTP_STATUS.get(code, 200), "application/json")
            self.wfile.write(json.dumps(message).encode())
            return
        self.begin(200, "text/event-stream")
        while True:
            self.wfile.write(f"data: {json.dumps(message)}\n\n".encode())
            if "method" not in message:
                return
            message = queue.get()

    def begin(self, status, content_type):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def bridged(process):
    """Yield the URL at which `process` is served."""
    with Bridge(process) as bridge:
        hearing = threading.Thread(target=bridge.hear_server, daemon=True)
        hearing.start()
        threading.Thread(target=bridge.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{bridge.server_port}/mcp"
        finally:
            bridge.shutdown()
            process.kill()
            hearing.join()
