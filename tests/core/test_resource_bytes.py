"""A resource's bytes arrive as they are, unless its type says that they are text."""

from base64 import b64decode

import pytest

from manydoor import App

DATA = b"password=vQ8zr2LmX41kTe9p\n"
SOURCE = f"""
from manydoor import File, Plugin

plugin = Plugin("p")

@plugin.resource("p://bytes", mime_type=MIME_TYPE)
def as_bytes() -> bytes:
    return {DATA!r}

@plugin.resource("p://file")
def as_file() -> File:
    return File({DATA!r})
"""


def read(tmp_path, uri, mime_type=None, config=""):
    # Each test's file has a name of its own, since it is imported as a module.
    file = tmp_path / f"{tmp_path.name}.py"
    file.write_text(SOURCE.replace("MIME_TYPE", repr(mime_type)))
    (tmp_path / "manydoor.toml").write_text(config)
    with App(tmp_path, load=[file], installed=False) as app:
        return b64decode(app.read(uri)["data"])


@pytest.mark.parametrize("mime_type", [None, "application/pdf", "application/vnd.sqlite3"])
def test_bytes_are_never_touched(tmp_path, mime_type):
    assert read(tmp_path, "p://bytes", mime_type) == DATA


def test_bytes_from_a_worker_process_are_never_touched(tmp_path):
    assert read(tmp_path, "p://bytes", config="plugins.p.isolate = true") == DATA


@pytest.mark.parametrize("mime_type", ["Text/CSV", "application/json", "application/ld+json"])
def test_bytes_that_are_declared_as_text_are_redacted(tmp_path, mime_type):
    assert read(tmp_path, "p://bytes", mime_type) == b"password=[redacted]\n"


def test_a_document_that_is_text_is_redacted(tmp_path):
    assert read(tmp_path, "p://file") == b"password=[redacted]\n"
