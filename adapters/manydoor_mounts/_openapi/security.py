"""Chooses the secrets and headers that the config, and never an argument, adds to a request."""

from base64 import b64encode
from collections.abc import Collection, Mapping
from urllib.parse import parse_qsl, urlsplit

from manydoor import Failure
from manydoor.toolkit import expand_variables, suggest
from manydoor_mounts._config import Mount
from manydoor_mounts._credentials import fill_credentials
from manydoor_mounts._headers import upstream_headers
from manydoor_mounts._openapi.model import Operation, Place, Scheme, place_of

_AUTHORIZATION = place_of("header", "Authorization")


def supplied_places(mount: Mount, url: str | None) -> set[Place]:
    """The parameters that the table gives by `headers`, `credentials` and the query of its `url`."""
    headers = {place_of("header", name) for name in (*mount.headers, *mount.credentials)}
    return headers | {("query", name) for name, _ in parse_qsl(urlsplit(url or "").query)}


class Security:
    """The credentials of one mount, whose document has these `schemes`.

    Raises:
        Failure: The table names a scheme that cannot be used, or a variable that is not set.
    """

    def __init__(self, name: str, mount: Mount, schemes: Mapping[str, Scheme | None]) -> None:
        self._name = name
        self._mount = mount
        self._schemes = {key: scheme for key, scheme in schemes.items() if scheme}
        self._secrets = {key: text.strip() for key, text in expand_variables(mount.security).items()}
        headers = _as_places(upstream_headers(mount, dict.fromkeys(mount.credentials, "")))
        secret_places = [scheme.place for scheme in self._schemes.values()]
        self.secret_headers = [headers[place] for place in secret_places if place in headers]
        """The values in `headers` that the document shows to be secrets, whatever they are called."""
        for key in self._secrets:
            if key not in schemes:
                hint = suggest(key, schemes) or f" It has: {', '.join(schemes) or 'none'}. Or use `headers`."
                raise Failure(f"mounts.{name}.security.{key} names no scheme of the document.{hint}")
            if key not in self._schemes:
                raise Failure(f"mounts.{name}.security.{key} is a scheme of a kind that is not supported.")
        for key in mount.credentials:
            self._check_credential(key, schemes)

    def values(self, operation: Operation, given: Mapping[str, str]) -> dict[Place, str]:
        """What to send with one call, whose caller has `given` these credentials.

        A caller's own credential replaces the mount's in the same place. Raises `Failure` if one is missing.
        """
        headers = fill_credentials(self._name, self._mount.credentials, given)
        own_secrets = {key: headers.pop(key) for key in list(headers) if self._names_a_scheme(key)}
        own = self._placed(own_secrets) | _as_places(headers)
        fixed = _as_places(upstream_headers(self._mount, headers))
        chosen = self._chosen(operation, own, fixed)
        return fixed | self._placed({key: self._secrets[key] for key in chosen}) | own

    def advice(self, operation: Operation) -> str:
        """For a refusal by the API: which scheme the operation takes, if the table gives no credential."""
        wanted = [key for keys in operation.security or () for key in keys if key in self._schemes]
        if not wanted or self._mount.credentials or any(key in self._secrets for key in wanted):
            return ""
        return f"The operation takes a secret, which mounts.{self._name}.security.{wanted[0]} can give."

    def _check_credential(self, key: str, declared: Collection[str]) -> None:
        """Keep a scheme's name that is misspelt, or that the document has dropped, from passing as a header.

        The API would ignore that header, and run each caller's call with the mount's own secret.

        Raises:
            Failure: `key` names a scheme that cannot be used, or may be meant for one.
        """
        where = f"mounts.{self._name}.credentials.{key}"
        if key in declared and key not in self._schemes:
            raise Failure(f"{where} is a scheme of a kind that is not supported.")
        own_headers = {place_of("header", name) for name in self._mount.headers}
        secret_places = {_AUTHORIZATION, *(scheme.place for scheme in self._schemes.values())}
        has_own_secret = self._secrets or own_headers & secret_places
        is_header = place_of("header", key) in own_headers | secret_places or key.lower().startswith("x-")
        if has_own_secret and not is_header and key not in declared:
            raise Failure(
                f"{where} names no scheme of the document, so calls would run with the mount's own secret."
                f'{suggest(key, declared)} If it is a header, add {key} = "" to mounts.{self._name}.headers.'
            )

    def _names_a_scheme(self, key: str) -> bool:
        """A key of `credentials` is a header's name, or else a scheme's."""
        return key in self._schemes and self._schemes[key].place != place_of("header", key)

    def _placed(self, secrets: Mapping[str, str]) -> dict[Place, str]:
        return {self._schemes[key].place: _with_prefix(self._schemes[key], secrets[key]) for key in secrets}

    def _chosen(self, operation: Operation, own: Collection[Place], fixed: Collection[Place]) -> list[str]:
        """Which of the mount's secrets to send: those of the best of the operation's sets of schemes."""

        def rank(keys: list[str]) -> tuple[bool, bool, bool]:
            places = {key: self._schemes[key].place if key in self._schemes else None for key in keys}
            is_known = [key in self._secrets or place in (*own, *fixed) for key, place in places.items()]
            return any(place in own for place in places.values()), any(is_known), all(is_known)

        best = max(operation.security or [[]], key=rank)
        says_nothing = operation.security is None and not own
        return [key for key in self._secrets if says_nothing or key in best]


def _as_places(headers: Mapping[str, str]) -> dict[Place, str]:
    return {place_of("header", name): text for name, text in headers.items()}


def _with_prefix(scheme: Scheme, secret: str) -> str:
    if not scheme.prefix or secret.lower().startswith(f"{scheme.prefix.lower()} "):
        return secret
    if scheme.prefix == "Basic":
        secret = b64encode((secret if ":" in secret else f"{secret}:").encode()).decode()
    return f"{scheme.prefix} {secret}"
