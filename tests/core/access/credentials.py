"""Certificates and JWTs, made for one test run."""

import ipaddress
import json
import time
from datetime import UTC, datetime, timedelta

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

ISSUER, AUDIENCE = "https://issuer.invalid", "https://tools.invalid/mcp"


def certify(folder, name, authority=None, passphrase=None):
    """Write NAME.pem and NAME.key. With no authority, the result is one."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer, signer = authority or (subject, key)
    usage = x509.KeyUsage(True, False, False, False, False, not authority, False, False, False)
    certificate = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(days=1))
        .not_valid_after(now + timedelta(days=1))
        .add_extension(x509.BasicConstraints(not authority, None), True)
        .add_extension(usage, True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()), False)
        .add_extension(
            x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
        )
        .sign(signer, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    lock = serialization.BestAvailableEncryption(passphrase) if passphrase else serialization.NoEncryption()
    (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    (folder / f"{name}.key").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, lock))
    return subject, key


class Signer:
    def __init__(self, id="one", key=None, algorithm="ES256"):
        self.id, self.key, self.algorithm = id, key or ec.generate_private_key(ec.SECP256R1()), algorithm

    def jwks(self):
        public = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key.public_key(), as_dict=True)
        return json.dumps({"keys": [{"kty": "unheard-of"}, public | {"kid": self.id}]})

    def token(self, **changes):
        claims = {"iss": ISSUER, "aud": AUDIENCE, "sub": "ada", "exp": time.time() + 600} | changes
        claims = {name: value for name, value in claims.items() if value is not None}
        private = jwt.get_algorithm_by_name(self.algorithm).to_jwk(self.key, as_dict=True)
        key = jwt.PyJWK(private, self.algorithm)
        return jwt.api_jws.encode(json.dumps(claims).encode(), key, self.algorithm, {"kid": self.id})
