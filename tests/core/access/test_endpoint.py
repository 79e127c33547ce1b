import asyncio
import logging
import os
import socket
import stat
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manydoor import Caller, Failure
from manydoor.access import Unauthenticated, endpoint
from manydoor.access._address import Address, parse_address
from manydoor.doors import Launch, Options
from tests.core.access.credentials import certify

TLS = '[access]\ntls_cert = "server.pem"\ntls_key = "server.key"\n'


def open_endpoint(app, address, shared=None, **options):
    doors = {} if shared is None else shared

    async def make():
        launch = Launch(
            app.gateway(), address, Options(**options), None, asyncio.Event(), doors, app.runtime.runner.drain
        )
        return endpoint(launch, "127.0.0.1:0")

    return app.wait(make())


@pytest.fixture
def no_binding(monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("Nothing may be bound."))


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("80", "127.0.0.1:80"),
        (":80", "127.0.0.1:80"),
        ("LocalHost:0", "127.0.0.1:0"),
        ("[::1]:80", "[::1]:80"),
        ("unix:///run/a:b", "unix:/run/a:b"),
        ("unix:a.sock", "unix:a.sock"),
    ],
)
def test_addresses(text, address):
    assert str(parse_address(text)) == address


@pytest.mark.parametrize("text", ["", "host", "::1:80", "[x]:80", "a:65536", "a:-1", "unix:", "http://a:1"])
def test_bad_addresses(text):
    with pytest.raises(Failure, match="Write HOST:PORT"):
        parse_address(text)


@given(st.ip_addresses(), st.integers(0, 65535))
def test_an_address_reads_back(host, port):
    address = Address(str(host), port)
    assert parse_address(str(address)) == address


@pytest.mark.usefixtures("no_binding")
@pytest.mark.parametrize("host", ["0.0.0.0", "[::]", "192.0.2.1", "127.0.0.1.invalid", "0"])
def test_other_addresses_need_tls_or_a_proxy_and_always_a_token(make_app, tmp_path, host):
    certify(tmp_path, "server")
    with pytest.raises(Failure, match=r"tls_cert.*--behind-proxy"):
        open_endpoint(make_app(), f"{host}:0")
    with pytest.raises(Failure, match="--no-auth is accepted on loopback only"):
        open_endpoint(make_app(TLS), f"{host}:0", no_auth=True, behind_proxy=True)
    for allowed in (
        open_endpoint(make_app(TLS), f"{host}:0"),
        open_endpoint(make_app(), f"{host}:0", behind_proxy=True),
    ):
        assert (allowed.guard.wants_token, allowed.local) == (True, False)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ('[access]\nclient_ca = "server.pem"', "needs both"),
        (TLS.replace("server.key", "lost.key"), "lost.key, which cannot be read"),
        (TLS.replace("server.key", "other.key"), "its own private key"),
        (TLS.replace("server", "locked"), "is encrypted"),
        (TLS + 'client_ca = "other.key"', "other.key must hold PEM certificates"),
    ],
)
def test_tls_files_are_checked_up_front(make_app, tmp_path, config, message):
    for name, passphrase in (("server", None), ("other", None), ("locked", b"word")):
        certify(tmp_path, name, passphrase=passphrase)
    with pytest.raises(Failure, match=message):
        open_endpoint(make_app(config), None)


def test_doors_share_one_private_token_file_that_goes_away(make_app, tmp_path, caplog):
    caplog.set_level(logging.INFO)
    app, shared = make_app(), {}
    addresses = (f"unix:{tmp_path}/s", None, None)
    unix, *doors = (open_endpoint(app, address, shared) for address in addresses)
    (message,) = caplog.messages
    file = Path(message.rpartition(" is in ")[2])
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert app.wait(unix.guard.admit(None)) == Caller()
    for door in doors:
        assert app.wait(door.guard.admit(f"Bearer {file.read_text()}")) == Caller("token")
        with pytest.raises(Unauthenticated):
            app.wait(door.guard.admit(None))
    app.close()
    assert not file.exists()


def test_a_unix_socket_is_private_and_replaces_only_a_dead_one(make_app, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    where = open_endpoint(app := make_app(), "unix:s")
    with where.socket():
        assert stat.S_IMODE(os.stat("s").st_mode) == 0o600
        with pytest.raises(Failure, match="already in use"):
            where.socket()
    where.socket().close()
    app.close()
    assert not Path("s").exists()
    Path("s").write_text("mine")
    with pytest.raises(Failure, match="a file of that name exists"):
        where.socket()
    assert Path("s").read_text() == "mine"


def test_only_sibling_workers_share_a_port(make_app):
    app = make_app()
    first = open_endpoint(app, None, worker=0)
    with first.socket(), open_endpoint(app, first.address(), worker=1).socket():
        for options in ({}, {"worker": 0}):
            with pytest.raises(Failure, match="already in use"):
                open_endpoint(app, first.address(), **options)


def test_workers_cannot_share_a_unix_socket(make_app, tmp_path):
    with pytest.raises(Failure, match="Workers cannot share a Unix socket"):
        open_endpoint(make_app(), f"unix:{tmp_path}/s", worker=0)
