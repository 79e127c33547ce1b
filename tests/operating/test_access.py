"""Every network door, under the very `[access]` config that the docs show."""

import hashlib
import json
import re
import stat
from pathlib import Path

import pytest

from manydoor.testing import Stage
from tests.core.access.credentials import AUDIENCE, ISSUER, Signer, certify
from tests.operating.wire import Refused, Wire, shown, stage_in

DOORS = ["grpc", "mcp-http", "rest"]
ALL = [f"{door}=127.0.0.1:0" for door in DOORS]
CI, LIMIT = "ci-4b6f0e7d1c", 12
SIGNER = Signer()

each_door = pytest.mark.parametrize("door", DOORS)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("access")
    authority = certify(root, "ca")
    certify(root, "server", authority)
    certify(root, "laptop", authority)
    certify(root, "stranger", certify(root, "other-ca"))
    (root / "keys.json").write_text(SIGNER.jwks())
    return root


@pytest.fixture(scope="module")
def server(root):
    config = shown("toml")
    for theirs, ours in {
        "https://login.example.com/keys.json": "keys.json",
        "https://login.example.com": ISSUER,
        "https://tools.example.com/mcp": AUDIENCE,
        "logs_*": "desk_who",
        "orders_*": "desk_w*",
        "600": str(LIMIT),
    }.items():
        config = config.replace(theirs, ours)
    with stage_in(root, config, CI_TOKEN=CI).serve(*ALL) as server:
        yield server


@pytest.fixture
def call(server, root):
    def call(door, token, name="who", identity="laptop"):
        with Wire(door, server.addresses[door], token, root / "ca.pem", identity and root / identity) as wire:
            return wire.call(name)

    return call


@each_door
def test_the_caller_reaches_the_tool_and_the_audit_log_but_its_token_does_not(server, root, call, door):
    tokens = {"cert:laptop": server.token, "ci": CI, "sub:ci": SIGNER.token(sub="ci")}
    for name, token in tokens.items():
        assert call(door, token) == name
    audit = (root / ".manydoor/audit.jsonl").read_text()
    lines = [json.loads(line) for line in audit.splitlines()[-3:]]
    assert [(one["caller"], one["door"]) for one in lines] == [(name, door) for name in tokens]
    assert not any(token in audit + server.log.read_text() for token in tokens.values())


@each_door
def test_allow_lists(server, call, door):
    assert call(door, server.token, "pid") == server.process.pid
    for token in (CI, SIGNER.token()):
        with pytest.raises(Refused, match=r"PERMISSION_DENIED.*`allow` list of the caller"):
            call(door, token, "pid")


@each_door
def test_a_certificate_does_not_stand_in_for_a_token(call, door):
    for token in (None, CI[:-1], SIGNER.token(exp=1), SIGNER.token(aud="other"), Signer().token()):
        with pytest.raises(Refused, match="UNAUTHENTICATED"):
            call(door, token)


@each_door
def test_a_token_does_not_stand_in_for_a_certificate(server, call, door):
    for identity in (None, "stranger"):
        with pytest.raises(Refused, match="UNAVAILABLE"):
            call(door, server.token, identity=identity)
    with (
        Wire(door, server.addresses[door], server.token) as plain,
        pytest.raises(Refused, match="UNAVAILABLE"),
    ):
        plain.call("who")


def test_the_rate_limit_counts_a_caller_over_all_doors(call):
    token = SIGNER.token(sub="busy")
    for door in DOORS * (LIMIT // len(DOORS)):
        call(door, token)
    for door in DOORS:
        with pytest.raises(Refused, match=r"RESOURCE_EXHAUSTED.*Retry in \d+ s"):
            call(door, token)
        assert call(door, SIGNER.token(sub="calm")) == "sub:calm"


def test_no_result_reveals_a_named_token_whatever_its_variable_is_called(tmp_path):
    stage = stage_in(tmp_path, "[access]\ntokens.ci.env = 'BUILDER'", BUILDER=CI)
    assert stage.run("tools", "call", "desk_work", "--job", CI).stdout.startswith("[redacted]")


def test_the_remote_shell_checks_the_server_and_shows_its_certificate(server, root, tmp_path):
    identity = tmp_path / "identity.pem"
    identity.write_text((root / "laptop.pem").read_text() + (root / "laptop.key").read_text())
    stage = Stage(
        tmp_path, {"MANYDOOR_TOKEN": SIGNER.token(sub="shell"), "MANYDOOR_CLIENT_CERT": str(identity)}
    )
    stage.command[1:] = ["--connect", f"https://{server.addresses['rest']}", "tools", "call", "desk_who"]
    assert "certificate verify failed" in stage.run().stderr
    assert stage.run(env=stage.env | {"SSL_CERT_FILE": str(root / "ca.pem")}).stdout == "sub:shell\n"


def test_http_names_the_identity_provider(server, root):
    with Wire("mcp-http", server.addresses["mcp-http"], None, root / "ca.pem", root / "laptop") as wire:
        challenge = wire.link.post("/mcp").headers["www-authenticate"]
        metadata = wire.link.get(
            re.search(r'resource_metadata="(https://127\.0\.0\.1:.*)"', challenge)[1]
        ).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (AUDIENCE, [ISSUER])


@pytest.mark.slow
def test_plain_tls_with_a_launch_token_and_a_hashed_one(root, tmp_path):
    digest = hashlib.sha256(CI.encode()).hexdigest()
    for name in ("server.pem", "server.key"):  # As Notepad saves them.
        (tmp_path / name).write_text((root / name).read_text(), encoding="utf-8-sig", newline="\r\n")
    config = "[access]\ntls_cert = 'server.pem'\ntls_key = 'server.key'\n"
    with stage_in(tmp_path, f"{config}tokens.ci.sha256 = '{digest}'", MANYDOOR_TOKEN="").serve(
        *ALL
    ) as server:
        (file,) = map(Path, re.findall(r"the token is in (.*)", server.log.read_text()))
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        for door in DOORS:
            for name, token in {"token": file.read_text(), "ci": CI}.items():
                with Wire(door, server.addresses[door], token, root / "ca.pem") as wire:
                    assert wire.call("who") == name
    assert not file.exists()
