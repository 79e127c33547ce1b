"""A proxy that changes one tool's name, since the suite wants `greet` and every name here has a prefix."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@contextmanager
def renamed(url, asked, served):
    """Yield a URL at which the tool `served` of the server at `url` is called `asked`."""

    class Post(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            body = body.replace(f'"{asked}"'.encode(), f'"{served}"'.encode())
            headers = {
                name.lower(): served if value == asked else value for name, value in self.headers.items()
            }
            del headers["content-length"]
            response = web.post(url, content=body, headers=headers)
            self.send_response(response.status_code)
            self.send_header("content-type", response.headers.get("content-type", "text/plain"))
            self.end_headers()
            self.wfile.write(response.content.replace(f'"{served}"'.encode(), f'"{asked}"'.encode()))

        def log_message(self, *_):
            pass

    with (
        httpx.Client(trust_env=False, timeout=60) as web,
        ThreadingHTTPServer(("127.0.0.1", 0), Post) as proxy,
    ):
        threading.Thread(target=proxy.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_port}/mcp"
        finally:
            proxy.shutdown()
