"""Makes the plugin of a `[mounts.NAME]` that has `openapi`: a tool for each operation."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any

from manydoor import Context, Failure, Plugin, Spec
from manydoor.doors import Host
from manydoor_mounts._adjusting import adjust, pick_tools, unmatched_names
from manydoor_mounts._config import read_mount
from manydoor_mounts._headers import upstream_headers
from manydoor_mounts._openapi.addresses import Addresses, origin_of
from manydoor_mounts._openapi.loading import Loader
from manydoor_mounts._openapi.model import SAFE_METHODS, Api, Operation, Unusable
from manydoor_mounts._openapi.security import Security, supplied_places

if TYPE_CHECKING:
    from manydoor_mounts._openapi.calls import Calls
    from manydoor_mounts._openapi.client import Client

_DEFAULT_SECONDS = 60  # Some operations stream for ever.


class ApiMount:
    """Makes the plugin of one API, each time from its document as that is then."""

    def __init__(self, name: str, app: Host) -> None:
        self._name = name
        self._app = app
        self._mount = read_mount(app.config, name)

    def plugin(self) -> Plugin:
        """Make the plugin. Raises `Failure` if the table or the whole document cannot be used."""
        name, mount = self._name, self._mount
        addresses = Addresses(name, mount)
        api = self._load(addresses)
        main = addresses.main(api.server)
        security = Security(name, mount, api.schemes)
        self._app.redactor.learn(security.secret_headers)
        calls = cache(partial(self._calls, api, security))
        tags = {own_name: operation.tags for own_name, operation in api.operations.items()}
        own_names = [*api.operations, *api.faults]
        plugin = Plugin(name, instructions=api.instructions, untrusted=True)
        plugin.problems += unmatched_names(name, mount, own_names, tags)
        if not own_names:
            plugin.problems.append(f"{name}: The document has no operations.")
        for own_name, tool_name in pick_tools(name, mount, own_names, tags).items():
            if own_name in api.faults:
                plugin.problems.append(f"{name}: {own_name}: {api.faults[own_name]}")
                continue
            operation = api.operations[own_name]
            try:
                address = addresses.other(operation.server, main) if operation.server else main
            except Unusable as fault:
                plugin.problems.append(f"{name}: {own_name}: {fault.of(operation.method, operation.path)}")
                continue
            spec = adjust(mount, self._spec(tool_name, operation), own_name)
            plugin.add(spec, partial(_handle, calls, own_name, address))
        return plugin

    def _load(self, addresses: Addresses) -> Api:
        """Read the document.

        Raises:
            Failure: It cannot be read, or is of another kind.
        """
        mount = self._mount
        loader = Loader(supplied_places(mount, addresses.url), [*mount.security, *mount.credentials])
        try:
            if origin_of(addresses.document):
                return loader.from_url(addresses.document, partial(self._fetch, addresses))
            return loader.from_file(self._app.config.root / addresses.document)
        except Unusable as fault:
            raise Failure(f"The document {mount.openapi} cannot be used: {fault}.") from None

    def _fetch(self, addresses: Addresses, etag: str | None) -> tuple[bytes | None, str | None]:
        from manydoor_mounts._openapi.fetching import fetch_document

        url, seconds = addresses.document, self._mount.start_seconds
        is_the_apis_own = origin_of(url) == origin_of(addresses.url or "")
        headers = upstream_headers(self._mount, {}) if is_the_apis_own else {}
        return self._app.wait(fetch_document(self._client, url, headers, seconds, etag))

    def _spec(self, tool_name: str, operation: Operation) -> Spec:
        return Spec(
            "tool",
            tool_name,
            operation.description,
            operation.title,
            operation.input_schema,
            read_only=operation.method in SAFE_METHODS,
            destructive=operation.method == "DELETE",
            idempotent=operation.method in ("PUT", "DELETE"),
            timeout=None if self._app.config.limits.timeout else _DEFAULT_SECONDS,
            tags=operation.tags,
            open_world=True,
        )

    def _calls(self, api: Api, security: Security) -> "Calls":
        from manydoor_mounts._openapi.calls import Calls

        return Calls(self._name, self._mount, api, security, self._client, self._app.config.limits)

    @cached_property
    def _client(self) -> "Client":
        from manydoor_mounts._openapi.client import Client

        return Client(self._name, self._app)


async def _handle(
    calls: "Callable[[], Calls]", own_name: str, address: str, arguments: dict[str, Any], context: Context
) -> Any:
    return await calls().call(own_name, address, arguments, context)
