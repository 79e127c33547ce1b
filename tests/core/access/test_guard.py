import asyncio
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from hypothesis import given
from hypothesis import strategies as st

from manydoor import Caller, Failure
from manydoor.access import Guard, RateLimited, Unauthenticated, _keys, _rate
from tests.core.access.credentials import AUDIENCE, ISSUER, Signer

NAMED = f"""
[access.tokens]
ci = {{ env = "CI_KEY", allow = ["logs_*"] }}
ada = {{ sha256 = "{hashlib.sha256(b"ada-value").hexdigest().upper()}", allow = [] }}
"""
JWT = f'[access.jwt]\nissuer = "{ISSUER}"\naudience = "{AUDIENCE}"\nallow = ["a_*"]\njwks = '
ADA = Caller("sub:ada", ("a_*",))


@pytest.fixture
def admitter(make_app, monkeypatch):
    monkeypatch.setenv("CI_KEY", "ci-value\r\n")

    def make(config="", **options):
        guard = Guard(app := make_app(config), token="shared-value", **options)
        return lambda token, name=None, scheme="Bearer ": app.wait(guard.admit(scheme + token, name))

    return make


def test_static_tokens_and_certificates(admitter):
    admit = admitter(NAMED)
    assert admit("ci-value", "laptop", scheme="bearer  ") == Caller("ci", ("logs_*",))
    assert admit("ada-value") == Caller("ada", ())
    assert admit("shared-value", "ci") == Caller("cert:ci")
    assert admitter(no_auth=True)("", "ci") == Caller("cert:ci")
    for wrong in ("", "ci-valu", "CI-VALUE", "\ud800", hashlib.sha256(b"ada-value").hexdigest()):
        with pytest.raises(Unauthenticated):
            admit(wrong, "ci")
    with pytest.raises(Unauthenticated):
        admit("ci-value", scheme="Basic ")


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("tokens.a = {}", "needs either"),
        ('tokens.a = {sha256 = "pasted-value"}', "64 hex digits"),
        ('tokens.a = {env = "pasted-value"}', "not the token itself"),
        ('tokens.a = {env = "NOT_SET"}', "empty or not set"),
        ('tokens."sub:ada" = {env = "CI_KEY"}', "needs a name"),
        ('tokens = {a = {env = "CI_KEY"}, b = {env = "CI_KEY"}}', "same value as a"),
        ("calls_per_minute = 0", "above 0"),
        (JWT + '"http://issuer.invalid/keys"', "use an https URL"),
        (JWT + '"missing.json"', "missing.json"),
    ],
)
def test_wrong_config_is_refused_without_quoting_a_token(admitter, config, message):
    with pytest.raises(Failure, match=message) as raised:
        admitter(f"[access]\n{config}")
    assert "-value" not in raised.value.message


def test_a_token_too_short_to_redact_is_refused(admitter, monkeypatch):
    monkeypatch.setenv("BRIEF", "1234567")
    with pytest.raises(Failure, match="8 characters or more"):
        admitter('[access]\ntokens.a = {env = "BRIEF"}')


def test_replicas_agree_on_a_secret_only_through_their_environment(make_app, monkeypatch):
    app = make_app(NAMED.replace("ci =", "# ci ="))
    assert Guard(app).secret != Guard(app).secret
    for variable in ("MANYDOOR_TOKEN", "MANYDOOR_SECRET"):
        before = Guard(app).secret
        monkeypatch.setenv(variable, f"value-of-{variable}")
        assert Guard(app).secret == Guard(app).secret != before


def test_each_caller_has_its_own_rate(admitter):
    admit = admitter("[access]\ncalls_per_minute = 1" + NAMED)
    admit("ci-value")
    with pytest.raises(RateLimited) as raised:
        admit("ci-value")
    assert 0 < raised.value.retry_after <= 60
    assert admit("ada-value").name == "ada"


@given(st.integers(1, 20), st.lists(st.floats(0, 10), max_size=80))
def test_the_rate_is_never_passed_and_the_wait_is_enough(per_minute, gaps):
    limit, now = _rate.RateLimit(per_minute), 0
    for allowed, gap in enumerate(gaps, 1):
        if wait := limit.take("a", now := now + gap):
            now += wait + 1e-6
            assert limit.take("a", now) == 0
        assert allowed <= per_minute * (1 + now / 60) + 1e-6


def test_many_callers_take_bounded_memory_and_free_no_busy_one():
    limit = _rate.RateLimit(1)
    limit.take("busy", 0)
    for number in range(60_000):
        limit.take(str(number), 0)
        assert limit.take("busy", 0)
    assert len(limit._table) == len(_rate.RateLimit(1)._table)


@pytest.mark.parametrize("algorithm", ["RS256", "PS384", "EdDSA"])
def test_jwt_algorithms(admitter, tmp_path, algorithm):
    key = (
        ed25519.Ed25519PrivateKey.generate()
        if algorithm == "EdDSA"
        else rsa.generate_private_key(65537, 2048)
    )
    signer = Signer(key=key, algorithm=algorithm)
    (tmp_path / "keys.json").write_text(signer.jwks(), encoding="utf-8-sig")
    assert admitter(JWT + '"keys.json"' + NAMED)(signer.token())._replace(claims={}) == ADA


def test_wrong_jwts(admitter, tmp_path):
    signer = Signer()
    (tmp_path / "keys.json").write_text(signer.jwks())
    admit = admitter(JWT + '"keys.json"')
    for token, reason in [
        (signer.token(exp=1), "expired"),
        (signer.token(exp=None), "needs the claims"),
        (signer.token(exp=float("inf")), "malformed"),
        (signer.token(exp=[]), "malformed"),
        (signer.token(nbf=2**40), "not valid yet"),
        (signer.token(aud="other"), "another audience"),
        (signer.token(iss=ISSUER[:-1]), "another issuer"),
        (signer.token(sub="a\nb"), "printable"),
        (signer.token(sub=7), "malformed"),
        (signer.token(padding="x" * 20_000), "malformed"),
        (Signer().token(), "no key of the issuer"),
        (jwt.encode({}, jwt.PyJWK({"kty": "oct", "k": "x" * 44}), "HS256"), "asymmetric"),
        (jwt.encode({}, None, "none"), "asymmetric"),
        ("a.b.c", "malformed"),
    ]:
        with pytest.raises(Unauthenticated, match=reason):
            admit(token)


@pytest.fixture
def provider():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.fetches += 1
            self.send_response(200 if server.signer else 503)
            self.end_headers()
            self.wfile.write(server.signer.jwks().encode() if server.signer else b"")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fetches, server.signer = 0, Signer()
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_keys_rotate_with_few_fetches_and_outlast_a_short_outage(make_app, provider, monkeypatch):
    now = 0
    monkeypatch.setattr(_keys, "monotonic", lambda: now)
    guard = Guard(app := make_app(f'{JWT}"http://127.0.0.1:{provider.server_port}/keys"'))

    async def outcomes(signer):
        calls = (guard.admit(f"Bearer {signer.token()}") for _ in range(10))
        return {type(one) for one in await asyncio.gather(*calls, return_exceptions=True)}, provider.fetches

    old, new = provider.signer, Signer("two")
    assert app.wait(outcomes(old)) == ({Caller}, 1)
    provider.signer = new
    assert app.wait(outcomes(new)) == ({Unauthenticated}, 1)
    now = 11
    assert app.wait(outcomes(new)) == ({Caller}, 2)
    assert app.wait(outcomes(old)) == ({Unauthenticated}, 2)
    provider.signer, now = None, 1000
    assert app.wait(outcomes(old)) == ({Unauthenticated}, 3)
    assert app.wait(outcomes(new)) == ({Caller}, 3)
    now = 5000
    assert app.wait(outcomes(new)) == ({Failure}, 4)
    assert guard.resource_metadata("http://127.0.0.1/mcp")["authorization_servers"] == [ISSUER]


def test_a_token_that_no_header_can_carry_is_refused(admitter, monkeypatch):
    monkeypatch.setenv("MANYDOOR_TOKEN", "two words")
    with pytest.raises(Failure, match="cannot be sent in a header"):
        admitter()


@pytest.mark.parametrize("change", [{"use": "enc"}, {"d": "AQAB"}, {"kty": "unknown"}])
def test_only_public_signing_keys_count(admitter, tmp_path, change):
    keys = [key | change for key in json.loads(Signer().jwks())["keys"]]
    (tmp_path / "keys.json").write_text(json.dumps({"keys": [*keys, "no key"]}))
    with pytest.raises(Failure, match="no public key for signatures"):
        admitter(JWT + '"keys.json"')
