"""Opens Huey's storage for a project's tasks.

Only its queue and its keys are used. Huey's own tasks are pickled, and only its Redis storage notices that a
worker has died.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from huey import storage as huey

from manydoor._model.config import Config
from manydoor._model.errors import Failure
from manydoor._model.folders import data_dir
from manydoor._model.variables import conceal_variables, expand_variables

Space = Any
"""One of Huey's storages: a queue, and a set of keys with their values."""

_TIMEOUT_SECONDS = 10
_REDIS_SCHEMES = ("redis", "rediss", "unix")
_POSTGRESQL_SCHEMES = ("postgresql", "postgres")


class StoreError(Failure):
    """The store did not answer, which says nothing about any task in it."""


def local_database(root: Path) -> Path:
    """The file of the tasks of a project that names no store. It may not exist."""
    return root / ".manydoor" / "tasks" / "tasks.db"


def tasks_folder(root: Path) -> Path:
    """Make and return the project's private folder for tasks. Raises `OSError` if it cannot be made."""
    folder = data_dir(root) / "tasks"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


class Storage:
    """The connections to one store. Any thread may use them, within `reaching`.

    Raises:
        Failure: The URL is not a store's, or its driver is not installed.
    """

    def __init__(self, config: Config) -> None:
        self._url = config.tasks.url
        self._prefix = config.tasks.name
        self._spaces: dict[str, Space] = {}
        self._lock = threading.Lock()
        with self.reaching():
            self._open = _opener(config)

    def space(self, name: str) -> Space:
        """The queue and keys of one name."""
        if name not in self._spaces:
            with self._lock:
                if name not in self._spaces:
                    self._spaces[name] = self._open(f"{self._prefix}_{name}", not self._spaces)
        return self._spaces[name]

    @contextmanager
    def reaching(self) -> Iterator[None]:
        """A block that uses the store.

        Raises:
            StoreError: `unavailable`, in place of any error of the store or its driver.
            Failure: As the block raised it.
        """
        try:
            yield
        except Failure:
            raise
        except Exception as error:
            cause = conceal_variables(" ".join(str(error).split()).rstrip("."), self._url)
            message = f"The store of tasks cannot be used ({type(error).__name__}: {cause})."
            raise StoreError(message, "unavailable") from None

    def close(self) -> None:
        """Close the connections."""
        while self._spaces:
            _, space = self._spaces.popitem()
            space.close()
            if isinstance(space, huey.RedisStorage):
                space.pool.disconnect()


def _opener(config: Config) -> Callable[[str, bool], Space]:
    """Return what opens a space, given its name and whether it is the first, which makes the tables.

    Raises:
        Failure: The URL is not a store's, or its driver is not installed.
    """
    if not config.tasks.url:
        tasks_folder(config.root)
        return partial(_sqlite, local_database(config.root))
    url = expand_variables(config.tasks.url)
    scheme = url.partition(":")[0].lower()
    if scheme == "sqlite":
        return partial(_sqlite, config.root / url.partition(":///")[2])
    if scheme in _REDIS_SCHEMES:
        _require("redis", extra="redis")
        return partial(_redis, url)
    if scheme in _POSTGRESQL_SCHEMES:
        _require("psycopg", extra="postgresql")
        return partial(_postgresql, url)
    message = f"{config.file}: tasks.url must start with redis://, rediss://, postgresql:// or sqlite:///."
    raise Failure(message, "invalid_argument")


def _require(driver: str, extra: str) -> None:
    from importlib.util import find_spec

    if find_spec(driver) is None:
        raise Failure(f"tasks.url needs {driver}. Install Manydoor with the extra `{extra}`.", "unavailable")


def _sqlite(file: Path, name: str, is_first: bool) -> Space:
    if not file.exists():
        file.touch(mode=0o600)
    space = huey.SqliteStorage(name, filename=str(file), timeout=_TIMEOUT_SECONDS, create_tables=is_first)
    space.sql("select 1")  # Huey connects at the first use, when another file may have this name.
    return space


def _redis(url: str, name: str, is_first: bool) -> Space:
    timeouts = dict.fromkeys(("socket_timeout", "socket_connect_timeout"), _TIMEOUT_SECONDS)
    return huey.RedisStorage(name, url=_with_defaults(url, timeouts), clean_name=False)


def _postgresql(url: str, name: str, is_first: bool) -> Space:
    timeouts = {"connect_timeout": _TIMEOUT_SECONDS, "tcp_user_timeout": _TIMEOUT_SECONDS * 1000}
    open_space = partial(
        huey.PostgresStorage, name, dsn=_with_defaults(url, timeouts), table_prefix="manydoor"
    )
    if is_first:
        space = open_space(create_tables=False)
        with space.db(commit=True) as cursor:
            # Without the lock, two processes that both find a table missing would collide.
            cursor.execute("select pg_advisory_xact_lock(hashtext('manydoor tasks'))")
            cursor.execute("select to_regclass('manydoor_counter')")
            if cursor.fetchone()[0] is None:
                for statement in space.ddl:
                    cursor.execute(statement)
        return space
    return open_space(create_tables=False)


def _with_defaults(url: str, defaults: dict[str, int]) -> str:
    """Add to a URL's query the options that it does not set."""
    given = dict(parse_qsl(urlsplit(url).query))
    missing = {name: value for name, value in defaults.items() if name not in given}
    if not missing:
        return url
    return f"{url}{'&' if given else '?'}{urlencode(missing)}"
