"""The certificate files of `[access]`."""

import codecs
import ssl
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from manydoor._model.config import Config
from manydoor._model.errors import Failure


class Tls(NamedTuple):
    """PEM files that are known to load."""

    cert: Path
    """The server's certificate, with any intermediate ones."""
    key: Path
    """Its private key."""
    client_ca: Path | None
    """If set, every client must show a certificate that this authority signed."""

    @staticmethod
    def read(file: Path) -> bytes:
        """Read one of the files, without the byte order mark that some libraries refuse. Raises `OSError`."""
        return file.read_bytes().removeprefix(codecs.BOM_UTF8)


def load_tls(config: Config) -> Tls | None:
    """The files that `[access]` names, or None if it names none.

    Raises:
        Failure: The certificate or the key is not named, or a file cannot be loaded.
    """
    access = config.access
    if not (access.tls_cert or access.tls_key or access.client_ca):
        return None
    if not (access.tls_cert and access.tls_key):
        raise Failure("TLS needs both `tls_cert` and `tls_key` in [access].", "invalid_argument")
    client_ca = config.root / access.client_ca if access.client_ca else None
    tls = Tls(config.root / access.tls_cert, config.root / access.tls_key, client_ca)
    server_context(tls)  # Shows now that the files load, even if the door's library is what reads them.
    return tls


def server_context(tls: Tls) -> ssl.SSLContext:
    """Load the files into a context for a server.

    Raises:
        Failure: A file cannot be read, is not PEM, or is a key that is encrypted or not the certificate's.
    """

    def refuse_passphrase() -> str:
        raise Failure(f"{tls.key} is encrypted. Give `tls_key` a key with no passphrase.", "invalid_argument")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    requirement = f"{tls.cert} and {tls.key} must be a PEM certificate and its own private key"
    try:
        for file in (tls.cert, tls.key, tls.client_ca):
            if file:
                file.read_bytes()  # OpenSSL does not say which file it could not read.
        context.load_cert_chain(tls.cert, tls.key, refuse_passphrase)
        if tls.client_ca:
            requirement = f"{tls.client_ca} must hold PEM certificates"
            context.load_verify_locations(tls.client_ca)
            context.verify_mode = ssl.CERT_REQUIRED
    except ssl.SSLError as error:
        raise Failure(f"{requirement} ({error.reason or 'not PEM'}).", "invalid_argument") from None
    except OSError as error:
        message = f"[access] names {error.filename}, which cannot be read: {error.strerror}."
        raise Failure(message, "invalid_argument") from None
    return context


def certificate_name(certificate: Mapping[str, Any] | None) -> str | None:
    """The common name, else the first alternative name, in what `SSLSocket.getpeercert` returns.

    It is None if the client showed no certificate, or one with no name.
    """
    if not certificate:
        return None
    subject = [field for part in certificate.get("subject", ()) for field in part]
    names: list[str] = [value for key, value in subject if key == "commonName"]
    names += [value for _, value in certificate.get("subjectAltName", ())]
    return names[0] if names else None
