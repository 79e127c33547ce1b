"""Real PostgreSQL, Redis and MariaDB servers, as session fixtures.

Each starts on first use, on a free loopback port, with an empty folder and no password. A test that takes one
is marked `slow`. It skips when the server's program is missing, and fails instead where `CI` is set. Tests
share a server, so each should use tables and keys of its own.
"""

import contextlib
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.waiting import eventually

HOST = "127.0.0.1"
FIXTURES = {"postgresql", "redis_server", "mariadb"}


class Server(NamedTuple):
    """Where a server listens, and how to sign in."""

    scheme: str
    port: int
    database: str
    user: str = ""
    host: str = HOST

    @property
    def url(self):
        user = f"{self.user}@" if self.user else ""
        return f"{self.scheme}://{user}{self.host}:{self.port}/{self.database}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if FIXTURES.intersection(item.fixturenames):
            item.add_marker(pytest.mark.slow)


def find_program(name):
    # Debian keeps servers off an ordinary user's PATH.
    folders = [os.environ["PATH"], "/usr/sbin", *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True)]
    program = shutil.which(name, path=os.pathsep.join(folders))
    if program is None:
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{name} is not installed.")
    return program


def free_port():
    with socket.create_server((HOST, 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def data_folder(owner=None):
    # Not under `tmp_path`, which another user may not enter, and which is too long for a unix socket.
    with tempfile.TemporaryDirectory(prefix="manydoor-db-") as folder:
        if owner:
            shutil.chown(folder, owner)
        yield Path(folder)


@contextlib.contextmanager
def running(command, folder, *, ready, stop=signal.SIGTERM, user=None):
    """Run a server for the length of the block, which starts when its log holds the text `ready`."""
    log = folder / "server.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, user=user, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        )
    with process:
        try:
            eventually(lambda: ready in log.read_text() or process.poll() is not None, seconds=60)
            assert process.poll() is None, log.read_text()
            yield
        finally:
            process.send_signal(stop)


@pytest.fixture(scope="session")
def postgresql():
    initdb, postgres = find_program("initdb"), find_program("postgres")
    server = Server("postgresql", free_port(), database="postgres", user="postgres")
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with data_folder(user) as folder:
        create = [
            initdb,
            "-D",
            "data",
            "-U",
            server.user,
            "--auth=trust",
            "--no-sync",
            "--no-locale",
            "-E",
            "UTF8",
        ]
        created = subprocess.run(create, cwd=folder, user=user, capture_output=True, text=True)
        assert created.returncode == 0, created.stderr
        command = [postgres, "-D", "data", "-h", HOST, "-p", str(server.port), "-k", folder, "-F"]
        # On SIGTERM, it would wait for its clients to leave.
        with running(command, folder, ready="ready to accept connections", stop=signal.SIGINT, user=user):
            yield server


@pytest.fixture(scope="session")
def redis_server():
    server = Server("redis", free_port(), database="0")
    command = [find_program("redis-server"), "--bind", HOST, "--port", str(server.port), "--save", ""]
    with data_folder() as folder, running(command, folder, ready="Ready to accept connections"):
        yield server


@pytest.fixture(scope="session")
def mariadb():
    mariadbd = find_program("mariadbd")
    server = Server("mysql", free_port(), database="test", user="root")
    user = "nobody" if os.geteuid() == 0 else None
    with data_folder(user) as folder:
        # A database is a folder, and a server that checks no passwords needs no system tables.
        database = folder / server.database
        database.mkdir()
        shutil.chown(database, folder.stat().st_uid)
        command = [
            mariadbd,
            "--no-defaults",
            f"--datadir={folder}",
            f"--socket={folder}/socket",
            f"--bind-address={HOST}",
            f"--port={server.port}",
            "--skip-grant-tables",
            "--character-set-server=utf8mb4",
            "--innodb-log-file-size=4M",
        ]
        with running(command, folder, ready="ready for connections", stop=signal.SIGKILL, user=user):
            yield server
