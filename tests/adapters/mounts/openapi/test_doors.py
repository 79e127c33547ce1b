"""A mounted API on the doors, and a FastAPI app as that API."""

import json
import os
import socket
import subprocess
import sys
import threading
from base64 import b64decode, b64encode
from typing import Annotated, Literal

import pytest

from manydoor.testing import Stage, connect
from tests.adapters.mounts.openapi.apis import api_project, body, document, fields, operation, parameter
from tests.adapters.mounts.projects import project, refusal

pytestmark = pytest.mark.slow

PETS = document(
    {
        "/pets/{id}": {
            "parameters": [parameter("id", "path", {"type": "integer"})],
            "put": operation(name="set", requestBody=body(fields(toys={"type": "array", "items": {}}))),
            "delete": operation(name="drop"),
        }
    }
)


@pytest.mark.parametrize("name", ["mcp", "grpc", "rest"])
def test_a_call_on_each_served_door(tmp_path, server, name):
    server.will(200, b'{"id": 7}')
    with connect(name, Stage(api_project(tmp_path, PETS, f"url = '{server.url}'"))) as door:
        answer = door.request("tool", "pets_set", {"id": 7, "toys": ["ball"]})
    assert (answer.value, answer.untrusted) == ({"id": 7}, True)
    assert [(seen.target, seen.body) for seen in server.seen] == [("/pets/7", b'{"toys":["ball"]}')]


def test_a_shell_call_needs_approval_and_neither_the_sdk_nor_a_keeper(tmp_path, server):
    api_project(tmp_path, PETS, f"url = '{server.url}'")
    config = tmp_path / "manydoor.toml"
    config.write_text("audit = 'audit.jsonl'\n" + config.read_text())
    env = {key: value for key, value in os.environ.items() if key != "MANYDOOR_WARM"}

    def shell(*words):
        command = [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "manydoor_cli",
            "tools",
            "call",
            "pets_drop",
            *words,
        ]
        return subprocess.run(command, cwd=tmp_path, env=env, input="", capture_output=True, text=True)

    assert "needs approval" in shell("--id", "7").stderr
    done = shell("--id", "7", "--yes")
    assert (done.returncode, [seen.method for seen in server.seen]) == (0, ["DELETE"])
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "manydoor_mounts._openapi.calls" in imported
    unwanted = {"mcp", "mcp_types", "manydoor_mounts._shell", "manydoor_mounts._openapi.translation"}
    assert not imported & unwanted
    last = json.loads((tmp_path / "audit.jsonl").read_text().splitlines()[-1])
    assert (last["capability"], last["outcome"]) == ("pets_drop", "ok")


def fastapi_app():
    from fastapi import Body, Cookie, FastAPI, Header, HTTPException, Query, Response, Security
    from fastapi.security import HTTPBearer
    from pydantic import BaseModel

    app = FastAPI(generate_unique_id_function=lambda route: route.name)

    class Pet(BaseModel):
        kind: Literal["cat", "dog"]
        age: int | None = None
        young: list["Pet"] = []

    @app.put("/pets/{id}")
    def put(
        id: str,
        pet: Pet,
        tags: Annotated[list[str], Query()],
        x_trace: Annotated[int, Header()],
        theme: Annotated[str, Cookie()],
        token: Annotated[object, Security(HTTPBearer())],
    ):
        return [id, pet, tags, x_trace, theme, token.credentials == "made-up-word"]

    @app.post("/mirror")
    def mirror(data: Annotated[bytes, Body(media_type="application/octet-stream")]):
        return Response(data[::-1], media_type="image/png")

    @app.get("/lost")
    def lost():
        raise HTTPException(404, "It ran away.")

    return app


def test_a_fastapi_app(tmp_path, opened):
    import uvicorn

    api = uvicorn.Server(uvicorn.Config(fastapi_app(), log_config=None, ws="none", loop="asyncio"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        table = f"openapi = 'http://127.0.0.1:{listener.getsockname()[1]}/openapi.json'"
        thread = threading.Thread(target=api.run, args=([listener],))
        thread.start()
        try:
            app = opened(project(tmp_path, f"[mounts.pets]\n{table}\nsecurity.HTTPBearer = 'made-up-word'"))
            pet = {"kind": "cat", "age": None, "young": [{"kind": "dog", "age": 1, "young": []}]}
            others = {"id": "a b?é", "tags": ["x,y", "&"], "x-trace": 5, "theme": "dark"}
            assert app.call("pets_put", pet | others) == ["a b?é", pet, ["x,y", "&"], 5, "dark", True]
            image = app.call("pets_mirror", {"body": b64encode(b"\xff\0").decode()})
            assert (image["type"], b64decode(image["data"])) == ("image", b"\0\xff")
            assert "It ran away." in refusal("not_found", app.call, "pets_lost")
        finally:
            api.should_exit = True
            thread.join()
