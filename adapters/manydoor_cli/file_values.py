"""Reads the values that flags take from files, or from stdin."""

import os
from base64 import b64encode, urlsafe_b64encode
from collections.abc import Sequence

from manydoor import Failure
from manydoor_cli.flags import Given, spelled
from manydoor_cli.session import Session

# By now descriptor 0 reads nothing, so these names must not be opened.
_NAMES_OF_STDIN = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")
_ENCODERS = {"base64": b64encode, "base64url": urlsafe_b64encode}


def with_file_values(session: Session, given: Sequence[Given], json_source: str | None) -> list[Given]:
    """Put each file's content in place of its name.

    Raises:
        Failure: A file cannot be read or is not text, they are too large together, or two need stdin.
    """
    sources = [json_source, *(flag.value for flag in given if flag.file)]
    if sum(source in _NAMES_OF_STDIN for source in sources) > 1:
        raise Failure("Only one flag can read stdin.", "invalid_argument")
    room = session.host.config.limits.message_bytes
    filled = []
    for flag in given:
        if not flag.file:
            filled.append(flag)
            continue
        encoder = _ENCODERS.get(flag.parameter.content)
        data = _read(session, flag, room // 4 * 3 if encoder else room)
        if flag.file == "by value":
            session.note(f"({spelled(flag.parameter)} is the {len(data)} bytes of {flag.value})")
        value = encoder(data).decode() if encoder else _as_text(data, flag)
        room -= len(value) if encoder else len(data)
        filled.append(flag._replace(value=value))
    return filled


def _read(session: Session, flag: Given, most_bytes: int) -> bytes:
    """Read no further than the limit, since a device or a pipe may never end.

    Raises:
        Failure: The file cannot be read, or is too large.
    """
    name = str(flag.value)
    try:
        if name in _NAMES_OF_STDIN:
            data = session.stdio.input.read(most_bytes + 1)
        else:
            with open(os.path.expanduser(name), "rb") as file:
                data = file.read(most_bytes + 1)
    except OSError as error:
        message = f"{spelled(flag.parameter)} cannot read {name!r}: {error.strerror}."
        raise Failure(message, "invalid_argument") from None
    if len(data) > most_bytes:
        limit = session.host.config.limits.message_bytes
        message = (
            f"{name!r} is too large for {spelled(flag.parameter)}. "
            f"Within limits.message_bytes ({limit}) there is room for {most_bytes} bytes of it."
        )
        raise Failure(message, "too_large")
    return data


def _as_text(data: bytes, flag: Given) -> str:
    """A byte order mark is no part of the text. Line ends are, as a patch or a checksum depends on them.

    Raises:
        Failure: It is not UTF-8.
    """
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        message = f"{spelled(flag.parameter)} takes text, and {flag.value!r} is not UTF-8. Save it as that."
        raise Failure(message, "invalid_argument") from None
