"""The gateway that forwards to a REST door. It uses only the standard library, so that it starts quickly."""

import ssl
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import urlencode

from manydoor import Channel, Client, Failure, Reply, Spec
from manydoor.doors import Kind, PluginInfo
from manydoor.schemas import Schema
from manydoor_rest._link import Link, path_of
from manydoor_rest._reading import Json, Reader, expecting_the_door
from manydoor_rest._wire import JSON, READ_RESOURCE

if TYPE_CHECKING:
    from manydoor.doors import Tasks
    from manydoor.skills import Library

T = TypeVar("T")

_KINDS: tuple[Kind, ...] = ("tool", "resource", "prompt")
_SILENT = Channel()
_DESCRIPTION_SECONDS = 120.0  # A server may first have to import its plugins or start its mounts.


class Remote:
    """The `manydoor.remotes` entry point. It takes what `manydoor.connect` does, and fails as that does."""

    def __init__(
        self,
        url: str,
        token: str,
        *,
        allow_http: bool,
        tls: ssl.SSLContext | None,
        credentials: Mapping[str, str],
    ) -> None:
        self._link = Link(url, token, allow_http=allow_http, tls=tls)
        self._link.headers |= self._link.credential_headers(credentials)

    def gateway(self, client: Client, approve_all: bool) -> "RestGateway":
        """A gateway that does its blocking work in `client.in_thread`."""
        return RestGateway(self._link, client, approve_all)

    def close(self) -> None:
        """Close every connection, which ends the calls in flight."""
        self._link.close()


class RestGateway:
    """A `manydoor.http.RemoteGateway`, which documents how its methods fail."""

    def __init__(self, link: Link, client: Client, approve_all: bool) -> None:
        self._link = link
        self._client = client
        self._approve_all = approve_all
        self._seconds = _DESCRIPTION_SECONDS
        self._fetched: dict[tuple[Kind, str], Spec] = {}

    @property
    def skills(self) -> "Library":
        """The server's skills."""
        from manydoor_rest._remote_skills import RemoteLibrary

        return RemoteLibrary(self._get)

    @property
    def tasks(self) -> "Tasks":
        """The caller's tasks."""
        from manydoor_rest._remote_tasks import RemoteTasks

        return RemoteTasks(self._link, self._client, self._get)

    async def request(
        self, kind: Kind, name: str, arguments: Mapping[str, Any], channel: Channel = _SILENT
    ) -> Reply:
        """Make a call, and put its questions to `channel.ask`."""
        from manydoor_rest._remote_call import RemoteCall  # A listing does without asyncio.

        credentials = {}
        if source := channel.credentials:
            declared = await self._client.in_thread(self._credentials_of, kind, name)
            credentials = self._link.credential_headers({header: source.get(header) for header in declared})
        if kind == "resource":
            path, arguments = READ_RESOURCE, {"uri": name}
        else:
            path = path_of(f"{kind}s", name)
        return await RemoteCall(self._link, self._client, kind, path, channel).run(
            arguments, self._approve_all, credentials
        )

    def record_refusal(self, kind: Kind, name: str, failure: Failure, channel: Channel = _SILENT) -> None:
        """Do nothing: the server's audit log holds only what the server itself has seen."""

    def spec(self, kind: Kind, name: str, **query: str) -> Spec:
        """The spec of a tool or prompt."""
        spec = self._fetched[kind, name] = self._get(
            f"{kind}s", name, query, lambda fields: _spec_of(kind, fields)
        )
        return spec

    def parameters(self, kind: Kind, name: str) -> Schema:
        """The input schema of `spec`. The server records a refusal as a call's."""
        return self.spec(kind, name, calling="true").input_schema

    def listed_spec(self, kind: Kind, name: str) -> Spec | None:
        """Like `spec`, but None if the server has no such thing for this caller.

        Raises:
            Failure: The server could not say.
        """
        try:
            return self.spec(kind, name)
        except Failure as failure:
            if failure.code in ("not_found", "permission_denied"):
                return None
            raise

    def specs(self, kind: Kind) -> list[Spec]:
        """The tools, resources or prompts on offer."""
        key = f"{kind}s"
        return self._get(key, None, {}, lambda listing: [_spec_of(kind, fields) for fields in listing[key]])

    def plugins(self) -> list[PluginInfo]:
        """The plugins that offer something."""
        specs = [spec for kind in _KINDS for spec in self.specs(kind)]

        def info_of(fields: Json) -> PluginInfo:
            return PluginInfo(
                fields["name"],
                self._link.url,
                instructions=fields["instructions"],
                untrusted=fields["untrusted"],
                specs=tuple(spec for spec in specs if spec.plugin == fields["name"]),
            )

        return self._get("plugins", None, {}, lambda listing: list(map(info_of, listing["plugins"])))

    @contextmanager
    def waiting_at_most(self, seconds: float | None) -> Iterator[None]:
        """A block in which the plain methods give up after `seconds`, if that is given."""
        usual = self._seconds
        self._seconds = min(seconds or usual, usual)
        try:
            yield
        finally:
            self._seconds = usual

    def _credentials_of(self, kind: Kind, name: str) -> list[str]:
        """The headers that a call takes. For a URI, they are those of each resource of its scheme."""
        if kind == "resource":
            scheme = name.partition(":")[0] + ":"
            specs = [spec for spec in self.specs(kind) if (spec.uri or "").startswith(scheme)]
        else:
            specs = list(filter(None, [self._fetched.get((kind, name)) or self.listed_spec(kind, name)]))
        return [header for spec in specs for header in spec.credentials]

    def _get(
        self, collection: str, name: str | None, query: Mapping[str, str], read: Callable[[Json], T]
    ) -> T:
        """GET a collection, or the member `name` of it, and return what `read` makes of the document."""
        path = path_of(collection, name)
        if query:
            path += "?" + urlencode(query, errors="replace")
        reader = Reader(self._link, path, {"accept": JSON}, None, self._seconds)
        document = reader.next_document()
        with expecting_the_door(self._link.url):
            if "error" in document:
                raise reader.failure_in(document)
            return read(document)


def _spec_of(kind: Kind, fields: Json) -> Spec:
    """A later release may send more fields, which are passed over."""
    return Spec(kind, **{key: value for key, value in fields.items() if key in Spec._fields}).with_tuples()
