"""`Plugin` and its decorators. They only take notes: nothing is inspected until first use."""

import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeVar, overload

from manydoor._model.channel import Caller
from manydoor._model.context import Context
from manydoor._model.options import OPTIONS, checked
from manydoor._model.spec import VIEW_SCHEME, Kind, Spec

if TYPE_CHECKING:
    from manydoor._model.views import View

F = TypeVar("F", bound=Callable[..., Any])
Handler = Callable[[dict[str, Any], Context], Awaitable[Any] | AsyncIterator[Any]]
Icons = str | Path | Iterable[str | Path | Mapping[str, Any]]

PLUGIN_NAME = re.compile(r"[a-z][a-z0-9-]*")
_CAPABILITY_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_RESERVED_NAMES = ("skills", "project")


class DefinitionError(Exception):
    """A mistake in how a plugin is written. The message names the plugin, the function and the fix.

    A wrong name or option raises it at once. A wrong hint is found when the function is first listed or
    called, and makes only that capability `unavailable`.
    """


class Ask:
    """Marks a parameter that the person is asked for when the caller leaves it out.

        def purge(before: Annotated[date, Ask("Purge before which day?")]) -> int: ...

    Where nobody can be asked, the parameter's default applies. If it has none, the call fails with
    `invalid_argument`.
    """

    def __init__(self, question: str) -> None:
        self.question = question


class Declaration(NamedTuple):
    """One capability as its author declared it, before anything is inspected."""

    spec: Spec
    function: Callable[..., Any]
    typed: bool
    """Whether the schemas are still to be read from the function's hints."""


class Plugin:
    """A named set of tools, resources, prompts and skills.

        plugin = Plugin("orders", instructions="Use for questions about orders.")

        @plugin.tool(read_only=True)
        def count(status: str) -> int: ...

    Args:
        name: Matches `[a-z][a-z0-9-]*`, and prefixes every tool and prompt.
        instructions: Tells an agent when to reach for this plugin. In AGENTS.md, a list in it stays a list,
            and a command in backticks that starts with `manydoor` gets the project's way to run that. The
            opening and each of up to eight items are cut there at 400 characters.
        skills: A folder of Agent Skills, relative to the module that makes the plugin.
        settings: A pydantic model, filled from `[plugins.NAME]` and passed to parameters of that type.
        untrusted: Whether all that the plugin returns, skills included, holds text from outside.
        development: Whether it is meant for a developer's machine, and kept off a public door unless
            that door's `allow` names it.

    Raises:
        DefinitionError: The name is not of that form, or is `skills` or `project`.
    """

    def __init__(
        self,
        name: str,
        *,
        instructions: str = "",
        skills: str | Path | None = None,
        settings: type | None = None,
        untrusted: bool = False,
        development: bool = False,
    ) -> None:
        if not PLUGIN_NAME.fullmatch(name) or name in _RESERVED_NAMES:
            raise DefinitionError(
                f"Plugin {name!r}: rename it. A name has lower-case letters, digits and hyphens, starts with "
                "a letter, and is not 'skills' or 'project'."
            )
        self.name = name
        self.instructions = instructions
        self.settings = settings
        self.untrusted = untrusted
        self.development = development
        makers_file = sys._getframe(1).f_globals.get("__file__")
        self.folder = Path(makers_file).absolute().parent if makers_file else Path.cwd()
        """The folder of the module that made the plugin. In a REPL it is the working directory."""
        self.skills = None if skills is None else self.folder / skills
        """The absolute path of the skills folder, if there is one."""
        self.problems: list[str] = []
        """A sentence for each thing that it had to leave out. `plugins list` and `doctor` show them."""
        self.declarations: dict[tuple[Kind, str], Declaration] = {}
        """Not for authors: what the catalog reads. Change it only through `add` and `remove`."""
        self.openers: list[Callable[..., Any]] = []
        """Not for authors: the functions that `state` has noted, in order."""
        self.per_call_openers: list[Callable[..., Any]] = []
        """Not for authors: those of `openers` that run for each call."""
        self.watchers: list[Callable[[], None]] = []
        """Not for authors: what the catalog has asked to be called when the declarations change."""
        self.projects: set[Path] = set()
        """Not for authors: the folders of the projects that have loaded it."""

    @overload
    def tool(self, function: F, /) -> F: ...
    @overload
    def tool(
        self,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str = "",
        read_only: bool = False,
        destructive: bool = False,
        idempotent: bool = False,
        timeout: float | None = None,
        untrusted: bool = False,
        reveals_secrets: bool = False,
        privileged: bool = False,
        task: bool | Literal["required"] = False,
        open_world: bool | None = None,
        tags: Iterable[str] = (),
        icons: Icons = (),
        view: "str | Path | Callable[..., Any] | View | None" = None,
        visibility: Literal["model", "app"] | None = None,
    ) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, **options: Any) -> Any:
        """Declare a function as the tool `<plugin>_<function>`, and return the function unchanged.

        Its hints give the schemas, and its docstring the descriptions. A sync function runs on a thread, and
        an async one on the event loop. A generator of either kind streams its items. Use it as
        `@plugin.tool`, or with options:

            @plugin.tool(destructive=True, timeout=30)
            def purge(before: date) -> int: ...

        Args:
            name: Stands in for the function's name.
            title: A name for people to read.
            description: Stands in for the docstring.
            read_only: It changes nothing, so a `read_only` door offers it. Any other tool counts as writing.
            destructive: It runs only after approval.
            idempotent: Repeating it is harmless. If it is a task and its worker dies, it is run again.
            timeout: How many seconds it may run, counted from when questions and approval are done.
            untrusted: Its result holds text from outside, and is marked and fenced.
            reveals_secrets: Its result is not redacted. Its errors and log lines still are.
            privileged: It runs its caller's code or commands, or reads the database. A network door serves it
                only if that door's `allow` names the plugin.
            task: It runs in a worker, and a caller may detach from it. With "required", each caller must.
            open_world: A hint that it reaches outside systems, as a web search does, or that it does not.
            tags: Labels, which a rule matches as `tag:NAME`.
            icons: Pictures for a client to show. Each is a URL, the path of a file from the plugin's module,
                or a dict with one of those as `src`, and perhaps `mime_type`, `sizes` and `theme`.
            view: The page in which an MCP Apps host shows its result: the path of an HTML file from the
                plugin's module, a function that returns HTML, a `View`, or the `ui://` URI of a view that the
                plugin declares elsewhere.
            visibility: With "app", a host lets only views call it. With "model", it lets no view call it.

        Raises:
            DefinitionError: An option is unknown or wrong, the name is taken or not allowed, or the tool is
                both `read_only` and `destructive`.
        """
        return self._decorate("tool", function, options)

    def resource(
        self,
        uri: str,
        /,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str = "",
        mime_type: str | None = None,
        timeout: float | None = None,
        untrusted: bool = False,
        tags: Iterable[str] = (),
        icons: Icons = (),
    ) -> Callable[[F], F]:
        """Declare a function as a resource, which is read by its URI.

            @plugin.resource("orders://order/{order_id}")
            def order(order_id: int) -> Order: ...

        Args:
            uri: In it, `{x}` is one segment, `{+x}` a path and a closing `{?x,y}` the query. Each variable
                fills the parameter of its name.
            name: Stands in for the function's name, which permission rules match.
            title: A name for people to read.
            description: Stands in for the docstring.
            mime_type: The type of the result. Bytes are redacted only if it is a type of text.
            timeout: How many seconds the function may run.
            untrusted: Its result holds text from outside, and is marked and fenced.
            tags: As for `tool`.
            icons: As for `tool`.

        Raises:
            DefinitionError: `uri` is no URI, the name is taken or not allowed, or an option is wrong.
        """
        if not isinstance(uri, str) or ":" not in uri:
            raise DefinitionError(
                f"Plugin {self.name!r}, {getattr(uri, '__name__', uri)}: a resource needs a URI, as in "
                f'@plugin.resource("{self.name}://item/{{id}}").'
            )
        options = {
            "uri": uri,
            "name": name,
            "title": title,
            "description": description,
            "mime_type": mime_type,
            "timeout": timeout,
            "untrusted": untrusted,
            "tags": tags,
            "icons": icons,
        }
        decorator: Callable[[F], F] = self._decorate("resource", None, options)
        return decorator

    @overload
    def prompt(self, function: F, /) -> F: ...
    @overload
    def prompt(
        self,
        *,
        name: str | None = None,
        title: str | None = None,
        description: str = "",
        timeout: float | None = None,
        tags: Iterable[str] = (),
        icons: Icons = (),
    ) -> Callable[[F], F]: ...
    def prompt(self, function: Any = None, **options: Any) -> Any:
        """Declare a function as a prompt. It returns a string, content, a `Message` or a list of them.

            @plugin.prompt
            def triage(order_id: int) -> str:
                return f"Say what is wrong with order {order_id}."

        Its options mean what they do for `tool`.

        Raises:
            DefinitionError: An option is unknown or wrong, or the name is taken or not allowed.
        """
        return self._decorate("prompt", function, options)

    @overload
    def state(self, opener: F) -> F: ...
    @overload
    def state(self, *, per_call: bool = False) -> Callable[[F], F]: ...
    def state(self, opener: Any = None, *, per_call: bool = False) -> Any:
        """Declare state, passed to every parameter that has the type `opener` returns or yields.

            @plugin.state
            def pool(settings: Settings) -> Iterator[Pool]:
                with Pool(settings.url) as opened:
                    yield opened

        It opens on first use, and code after a `yield` runs at shutdown. Calls on several threads share it.
        `opener` may be async, and may take the context, the settings, and state that is declared above it.

        Args:
            opener: The function that opens it.
            per_call: Open it for each call, and close it when the function ends. Only such an opener may take
                a `Credential`. What the function raises is raised at the `yield`.
        """
        if opener is None:
            return partial(self.state, per_call=per_call)
        self.openers.append(opener)
        if per_call:
            self.per_call_openers.append(opener)
        return opener

    def add(self, spec: Spec, handler: Handler) -> None:
        """Declare a capability by its schemas, for one that has no typed function behind it.

            async def echo(arguments, context):
                return arguments["text"]

            schema = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
            plugin.add(Spec("tool", "echo", input_schema=schema, read_only=True), echo)

        Arguments are converted and checked by JSON type and by name. A required one must be given, and may
        be null only if its schema allows that. Any finer constraint is the handler's to check, and defaults
        are the handler's to apply. If the plugin is being served, connected clients are told.

        A resource's URI may be any template of RFC 6570. If it has more than `{x}`, one `{+x}` and a closing
        `{?x,y}`, each kept apart, the handler gets one argument, `whole-uri`: the URI that was read.

        A resource at `ui://…` whose type is `text/html;profile=mcp-app` is a view. Its handler returns the
        HTML, or `{"html": …, "ui": …}` with settings that stand in for `spec.ui`.

        Args:
            spec: The description. The plugin's name is put before `spec.name`. Its icons are URLs: no file
                is read for them.
            handler: An async function of the arguments, as a dict, and the `Context`. Its result is checked
                against `spec.output_schema`, if there is one. An async generator streams its items.

        Raises:
            DefinitionError: The name is taken or not allowed, or the spec's options do not go together.
        """
        self._declare(Declaration(spec, handler, typed=False))

    def remove(self, kind: Kind, name: str) -> None:
        """Withdraw a capability, and a tool's own view. Calls in flight finish, and clients are told.

            plugin.remove("tool", "echo")

        Args:
            kind: "tool", "resource" or "prompt".
            name: Its name without the plugin's prefix.

        Raises:
            KeyError: The plugin has no such capability.
        """
        full_name = f"{self.name}_{name}"
        view = self.declarations.pop((kind, full_name)).spec.view
        namesake = self.declarations.get(("resource", full_name))
        if view and namesake and namesake.typed and namesake.spec.uri == view:
            del self.declarations["resource", full_name]
        self._changed()

    def changed(self, uri: str) -> None:
        """Announce that the data at a resource's URI has changed. Any thread may call it, and it never fails.

            plugin.changed(f"orders://order/{order_id}")

        The URI's subscribers are told, through whichever of the project's servers on this machine they use.
        """
        from manydoor._model.changes import announce

        for root in self.projects:
            announce(root, uri)

    def seen_by(self, caller: Caller) -> "Plugin":
        """Return the plugin whose tools, resources and prompts `caller` gets, which by default is this one.

        Override it, and return another `Plugin` of the same name, if they depend on who is calling. It is
        asked on every call, also on the event loop, so it must be quick and must not block.

            class Tenants(Plugin):
                def seen_by(self, caller):
                    return plugins_by_tenant.get(caller.name, self)
        """
        return self

    def _decorate(self, kind: Kind, function: Any, options: dict[str, Any]) -> Any:
        def decorator(function: F) -> F:
            name = options.get("name") or getattr(function, "__name__", "")
            unknown = [key for key in options if key not in OPTIONS[kind]]
            if unknown:
                raise DefinitionError(
                    f"Plugin {self.name!r}, {name}: drop the option {', '.join(unknown)}. "
                    f"A {kind} has {', '.join(OPTIONS[kind])}."
                )
            named: dict[str, Any] = options | {"name": name}
            spec = Spec(kind, **named)
            self._declare(Declaration(spec, function, typed=True))
            return function

        if isinstance(function, str):
            raise DefinitionError(f"Plugin {self.name!r}: write @plugin.{kind}(name={function!r}).")
        return decorator if function is None else decorator(function)

    def _declare(self, declaration: Declaration) -> None:
        try:
            completed = [self._completed(part) for part in self._with_view(declaration)]
        except ValueError as problem:
            function = getattr(declaration.function, "__name__", declaration.spec.name)
            raise DefinitionError(f"Plugin {self.name!r}, {function}: {problem}") from None
        for part in completed:
            self.declarations[part.spec.kind, part.spec.name] = part
        self._changed()

    def _with_view(self, declaration: Declaration) -> list[Declaration]:
        """The declaration, and the resource for its view if that was given as a page and not as a URI."""
        view: Any = declaration.spec.view
        if view is None or not declaration.typed or (isinstance(view, str) and view.startswith(VIEW_SCHEME)):
            return [declaration]
        from manydoor._model.views import View

        tool = checked(declaration.spec._replace(view=None), self.folder)
        view = view if isinstance(view, View) else View(view)
        resource, page = view.resource(self.name, tool, self.folder)
        with_uri = declaration._replace(spec=tool._replace(view=resource.uri))
        return [with_uri, Declaration(resource, page, typed=True)]

    def _completed(self, declaration: Declaration) -> Declaration:
        """The declaration with its full name and the plugin's marks. Raises `ValueError` if it is wrong."""
        spec = declaration.spec
        name = f"{self.name}_{spec.name}"
        self._check_name(spec, name)
        spec = checked(spec, self.folder if declaration.typed else None)._replace(
            name=name,
            untrusted=spec.untrusted or self.untrusted,
            development=spec.development or self.development,
        )
        return declaration._replace(spec=spec)

    def _check_name(self, spec: Spec, full_name: str) -> None:
        if not spec.name or not _CAPABILITY_NAME.fullmatch(full_name):
            raise ValueError(
                f"{full_name!r} must be at most 64 letters, digits, '_' or '-'. Pass another name=."
            )
        if (spec.kind, full_name) in self.declarations:
            raise ValueError(f"there is already a {spec.kind} called {full_name}. Pass another name=.")

    def _changed(self) -> None:
        for watcher in self.watchers:
            watcher()
