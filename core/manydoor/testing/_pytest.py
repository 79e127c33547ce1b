"""The pytest plugin. Every test run in the environment imports it, so it imports nothing until used."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from manydoor.testing import DoorClient


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add `--door`."""
    parser.addoption("--door", action="append", help="Run `door` tests through this Manydoor door only.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run each test that uses `door` once for each installed client, or for those that `--door` names."""
    if "manydoor_door" in metafunc.fixturenames:
        from importlib.metadata import entry_points

        names = metafunc.config.getoption("door") or sorted(entry_points(group="manydoor.clients").names)
        # Only if it is indirect does pytest group the tests by door, so that each server starts once.
        metafunc.parametrize("manydoor_door", names, indirect=True, scope="module")


@pytest.fixture(scope="module")
def manydoor_door(request: pytest.FixtureRequest) -> str:
    """The name of the door that `door` goes through."""
    return str(request.param)


@pytest.fixture(scope="module")
def door_project(request: pytest.FixtureRequest) -> Path:
    """The project that `door` serves: pytest's root folder. Override it to serve another."""
    return request.config.rootpath


@pytest.fixture(scope="module")
def door_credentials() -> dict[str, str]:
    """What `door` sends for `Credential` parameters, by their headers' names. Override it to send some."""
    return {}


@pytest.fixture(scope="module")
def door(manydoor_door: str, door_project: Path, door_credentials: dict[str, str]) -> Iterator["DoorClient"]:
    """A client of each installed door in turn, with a real process behind it."""
    from manydoor.testing import Stage, connect

    with connect(manydoor_door, Stage(door_project, credentials=door_credentials)) as client:
        yield client
