from contextlib import ExitStack

import pytest

import manydoor_mounts
from manydoor import App
from tests.adapters.mounts.openapi.apis import api_project, serving


@pytest.fixture(scope="module")
def servers():
    with serving() as first, serving() as second:
        yield first, second


def emptied(server):
    server.seen.clear()
    server.answers.clear()
    return server


@pytest.fixture
def server(servers):
    return emptied(servers[0])


@pytest.fixture
def stranger(servers):
    """A second server, which no table names unless a test does."""
    return emptied(servers[1])


@pytest.fixture
def opened():
    """Makes the app of a project, and closes it in the end."""
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(App(folder, hooks=[manydoor_mounts], installed=False))


@pytest.fixture
def mounted(tmp_path, server, opened):
    """Makes an app that mounts a document as `pets`, at the server's `/v2` unless `url` says otherwise."""

    def make(source, table="", url=f"{server.url}/v2"):
        return opened(api_project(tmp_path, source, (f"url = '{url}'\n" if url else "") + table))

    return make
