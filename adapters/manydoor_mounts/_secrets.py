"""The secrets that a mount's table holds. Every command imports this module, so it imports little."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from itertools import pairwise

from manydoor import Config, Rules
from manydoor.toolkit import expand_variables, secrets_in
from manydoor_mounts._config import read_mount


def secrets_of(config: Config, name: str) -> list[str]:
    """The secret values in a mount's table and sign-in.

    Raises:
        Failure: The table is wrong.
    """
    mount = read_mount(config, name)
    urls = [mount.url, mount.openapi, *mount.servers.values()]
    parts = [mount.env, mount.headers, urls, mount.command, *_options(mount.command)]
    secrets = secrets_in([*parts, {"client_secret": mount.oauth.client_secret}], config.redaction)
    for secret in expand_variables(mount.security, unset="").values():
        secrets += _forms_of(secret.strip())
    if mount.url and not mount.openapi:
        from manydoor_mounts._oauth.file import LoginFile

        secrets += LoginFile(config.root, name).secrets()
    return secrets


def _forms_of(secret: str) -> list[str]:
    """A security scheme's secret, and what a server may repeat of it if it is Basic's `user:password`."""
    user, colon, password = secret.partition(":")
    encoded = b64encode(f"{user}:{password}".encode(errors="replace")).decode()
    forms = [secret, encoded, password or user] if colon else [secret, encoded]
    return secrets_in({"password": forms}, Rules())


def _options(command: Sequence[str]) -> Iterator[dict[str, str]]:
    """Yield each value that the command gives a name: `--name value`, `name=value` and `Name: value`."""
    for flag, value in pairwise(command):
        if flag.startswith("-") and "=" not in flag and not value.startswith("--"):
            yield {flag.lstrip("-"): value}
    for word in command:
        # In `--env=API_KEY=value` and `--header=Authorization: value`, the second name is the one that tells.
        _, _, after_equals = word.partition("=")
        for text in (word, after_equals):
            for separator in "=:":
                name, _, value = text.partition(separator)
                is_url = value.startswith("//")
                if value and not is_url:
                    yield {name.lstrip("-"): value.strip()}
