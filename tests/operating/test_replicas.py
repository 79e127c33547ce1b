"""Two replicas behind nginx, with the config that the docs show."""

import itertools
import os
import shutil
import socket
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.core.access.credentials import certify
from tests.operating.wire import BOTH, DOORS, Refused, Wire, free_port, ran, shown, stage_in
from tests.waiting import eventually

pytestmark = pytest.mark.slow

NGINX = shutil.which("nginx", path=os.environ["PATH"] + os.pathsep + "/usr/sbin")


@contextmanager
def nginx(root, replicas):
    port, config = free_port(), shown("nginx")
    ports = {"grpc": (50051, 50052), "mcp-http": (8001, 8002)}
    for door in DOORS:
        for theirs, replica in zip(ports[door], replicas, strict=True):
            config = config.replace(f" 127.0.0.1:{theirs};", f"  {replica.addresses[door]} ;")
    config = config.replace(":8443 ", f":{port} ")
    folders = "".join(f"{one}_temp_path tmp;" for one in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    head = "daemon off; master_process off; pid nginx.pid; error_log nginx.log; events {}"
    (root / "nginx.conf").write_text(f"{head} http {{ access_log off; {folders}\n{config}}}")

    def up():
        assert process.poll() is None, (root / "nginx.log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([NGINX, "-p", root, "-c", "nginx.conf", "-e", "nginx.log"]) as process:
        try:
            assert eventually(up)
            yield f"127.0.0.1:{port}"
        finally:
            process.kill()


@pytest.mark.skipif(not NGINX, reason="nginx is not installed.")
def test_stopping_a_replica_under_load_loses_no_call_and_repeats_none(tmp_path):
    certify(tmp_path, "server", certify(tmp_path, "ca"))
    stage, enough = stage_in(tmp_path), threading.Event()
    answered, refused = [], []

    def load(door, client):
        with Wire(door, address, leaving.token, tmp_path / "ca.pem") as wire:
            for job in (f"{door}/{client}/{number}" for number in range(3000)):
                try:
                    answered.append(wire.call("work", job=job))
                except Refused as error:
                    refused.append((job, error))
                if enough.is_set():
                    return

    def spread():
        return Counter((job.partition("/")[0], pid) for job, pid in ran(tmp_path))

    with (
        stage.serve("--behind-proxy", *BOTH) as leaving,
        stage.serve("--behind-proxy", *BOTH) as staying,
        nginx(tmp_path, [leaving, staying]) as address,
        ThreadPoolExecutor(8) as pool,
    ):
        clients = [pool.submit(load, *one) for one in itertools.product(DOORS, range(4))]
        try:
            assert eventually(lambda: sum(count > 10 for count in spread().values()) == 4), refused[:1]
            leaving.process.terminate()
            assert leaving.process.wait(30) == 0
            before = spread()
            assert eventually(lambda: sum(count > 10 for count in (spread() - before).values()) == 2)
        finally:
            enough.set()
        for client in clients:
            client.result()

    assert sorted(job for job, _ in ran(tmp_path)) == sorted(answered)
    assert refused == [], (tmp_path / "nginx.log").read_text()
