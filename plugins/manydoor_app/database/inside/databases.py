"""What the tools ask of a framework about one of its databases."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from importlib import import_module
from typing import Any, NamedTuple, TypeVar

from .errors import Refusal
from .session import Session, message_of

T = TypeVar("T")

# By the name that Django or SQLAlchemy gives an engine: our module and class for it.
_SESSIONS = {
    "sqlite": ("sqlite", "Sqlite"),
    "postgresql": ("postgresql", "Postgresql"),
    "mysql": ("mysql", "Mysql"),
    "mariadb": ("mysql", "Mysql"),
}
_TO_CONNECT = "Start the database, or give the app the variables that it needs as `env` in [plugins.app]."


class Model(NamedTuple):
    """The class that a table is mapped to."""

    name: str
    find_source: Callable[[], str | None]
    """Returns its `file:line`, which takes the parsing of that file."""
    fields: dict[str, str]
    """The name of the field for each column."""
    is_managed: bool = True
    """Whether this database should have its table."""

    def summary(self) -> dict[str, str]:
        """Return its name, and its source if that is in the project."""
        source = self.find_source()
        return {"model": self.name, "source": source} if source else {"model": self.name}


class Migration(NamedTuple):
    """A migration that a database lacks."""

    name: str
    file: str


@dataclass
class Migrations:
    """How a database stands to its app's migrations."""

    tool: str
    applied: int = 0
    unapplied: list[Migration] = field(default_factory=list)
    command: str = ""
    """What applies them."""
    drift: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Database(ABC):
    """A database as the app's settings describe it."""

    def __init__(self, alias: str, vendor: str, name: str, host: str) -> None:
        self.alias = alias
        self.vendor = vendor
        self.name = name
        self.host = host

    @abstractmethod
    def connect(self) -> AbstractContextManager[Any]:
        """Connect as the app does, and yield the driver's connection."""

    @abstractmethod
    def read_models(self) -> dict[str, Model]:
        """Return the models by the names of their tables."""

    @abstractmethod
    def migrations(self, *, with_drift: bool) -> Migrations:
        """Compare the open database with the app's migrations. Errors in those pass on."""

    @abstractmethod
    def index_declaration(self, model: Model, name: str, columns: list[str]) -> str:
        """Return the code that declares an index on a model."""

    @cached_property
    def models(self) -> dict[str, Model]:
        """The models by the names of their tables."""
        return self.read_models()

    def run(self, work: Callable[[], T]) -> T:
        """Call a function in whatever the driver needs round it."""
        return work()

    @contextmanager
    def session(self, seconds: float) -> Iterator[Session]:
        """Yield a session that only reads, in which a statement may take some seconds.

        Raises:
            Refusal: The engine is not supported, or the database cannot be reached.
        """
        if self.vendor not in _SESSIONS:
            raise Refusal(f"{self.vendor} is not supported. SQLite, PostgreSQL, MySQL and MariaDB are.")
        module, name = _SESSIONS[self.vendor]
        session_class: type[Session] = getattr(import_module(f".{module}", __package__), name)
        with ExitStack() as stack:
            try:
                with session_class.connecting():
                    session = session_class(stack.enter_context(self.connect()), seconds)
            except Refusal:
                raise
            except Exception as error:
                raise Refusal(f"Cannot connect: {message_of(error)}. {_TO_CONNECT}", "unavailable") from None
            yield session
