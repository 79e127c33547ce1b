import json
import socket
from contextlib import contextmanager
from types import SimpleNamespace

from manydoor import Failure
from manydoor.testing import Answer


@contextmanager
def connect(stage):
    with stage.serve("lines=127.0.0.1:0") as server:
        host, port = server.addresses["lines"].split(":")
        with socket.create_connection((host, port)) as link, link.makefile("rw") as stream:

            def send(**request):
                print(json.dumps(request | {"token": server.token}), file=stream, flush=True)
                if "error" in (reply := json.loads(stream.readline())):
                    raise Failure(**reply["error"])
                return reply

            def request(kind, name, arguments):
                return Answer(**send(kind=kind, name=name, arguments=arguments))

            yield SimpleNamespace(list=lambda kind: send(kind=kind)["list"], request=request)
