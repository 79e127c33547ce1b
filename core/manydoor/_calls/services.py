"""`Services`: the parts of an app that a call goes through."""

from typing import TYPE_CHECKING

from pluggy import PluginManager

from manydoor._calls.audit import Audit
from manydoor._catalog.catalog import Catalog
from manydoor._model.config import Config
from manydoor._model.redactions import Redactions
from manydoor._runtime.runtime import Runtime

if TYPE_CHECKING:
    from manydoor._runtime.metering import LargeResult


class Services:
    """One app's parts, shared by all its doors. Raises `Failure` if the audit log cannot be opened."""

    def __init__(
        self, config: Config, hooks: PluginManager, redactions: Redactions, catalog: Catalog, runtime: Runtime
    ) -> None:
        self.config = config
        self.hooks = hooks
        self.redactions = redactions
        self.catalog = catalog
        """A reload puts a new one here."""
        self.runtime = runtime
        self.large_results: dict[str, LargeResult] = {}
        """The latest large result of each function that has had one."""
        self.open_audit()

    def open_audit(self) -> None:
        """Make the audit log ready, if the config names one. Raises `Failure` if it cannot be opened."""
        self.audit = Audit(self.config, self.redactions.redactor) if self.config.audit else None
