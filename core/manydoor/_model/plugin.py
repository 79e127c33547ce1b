"""`Plugin` and its decorators. They only take notes: nothing is inspected until first use."""

import re
import sys
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, overload

from manydoor._model.channel import Caller
from manydoor._model.context import Context
from manydoor._model.spec import Kind, Spec

F = TypeVar("F", bound=Callable[..., Any])
Handler = Callable[[dict[str, Any], Context], Awaitable[Any]]

PLUGIN_NAME = re.compile(r"[a-z][a-z0-9-]*")
_CAPABILITY_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")
_COMMON = ("name", "title", "description", "timeout")
_OPTIONS = {
    "tool": (
        *_COMMON,
        "read_only",
        "destructive",
        "idempotent",
        "untrusted",
        "reveals_secrets",
        "privileged",
    ),
    "resource": (*_COMMON, "uri", "mime_type", "untrusted"),
    "prompt": _COMMON,
}


class DefinitionError(Exception):
    """A mistake in how a plugin is written."""


class Ask:
    """Marks a parameter, as `Annotated[T, Ask("…")]`, that the person is asked for when it is left out."""

    def __init__(self, question: str) -> None:
        self.question = question


class Declaration(NamedTuple):
    spec: Spec
    function: Callable[..., Any]
    typed: bool
    """Whether the schemas are still to be read from the function's hints."""


class Plugin:
    """A named set of tools, resources, prompts and skills.

    Args:
        name: Matches `[a-z][a-z0-9-]*`, and prefixes every tool and prompt.
        instructions: Tells an agent when to reach for this plugin.
        skills: A folder of Agent Skills, relative to the module that makes the plugin.
        settings: A pydantic model, filled from `[plugins.NAME]` and passed to parameters of that type.
        untrusted: Whether all that the plugin returns, skills included, holds text from outside.
        development: Whether it is meant for a developer's machine, and kept off a public door unless
            that door's `allow` names it.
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
        if not PLUGIN_NAME.fullmatch(name) or name in ("skills", "project"):
            raise DefinitionError(
                f"Plugin {name!r}: rename it. A name has lower-case letters, digits and hyphens, starts with "
                "a letter, and is not 'skills' or 'project'."
            )
        self.name = name
        self.instructions = instructions
        self.settings = settings
        self.untrusted = untrusted
        self.development = development
        self.folder = Path(sys._getframe(1).f_globals.get("__file__", "here")).absolute().parent
        self.skills = None if skills is None else self.folder / skills
        self.declarations: dict[tuple[Kind, str], Declaration] = {}
        self.openers: list[Callable[..., Any]] = []
        self.watchers: list[Callable[[], None]] = []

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
    ) -> Callable[[F], F]: ...
    def tool(self, function: Any = None, **options: Any) -> Any:
        """Declare a tool. A `destructive` one runs only after approval."""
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
    ) -> Callable[[F], F]:
        """Declare a resource. In `uri`, `{x}` is one segment, `{+x}` a path and `{?x,y}` a query."""
        if not isinstance(uri, str) or ":" not in uri:
            raise DefinitionError(
                f"Plugin {self.name!r}, {getattr(uri, '__name__', uri)}: a resource needs a URI, as in "
                f'@plugin.resource("{self.name}://item/{{id}}").'
            )
        options = dict(uri=uri, name=name, title=title, description=description, mime_type=mime_type)  # noqa: C408
        decorator: Callable[[F], F] = self._decorate(
            "resource", None, options | {"timeout": timeout, "untrusted": untrusted}
        )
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
    ) -> Callable[[F], F]: ...
    def prompt(self, function: Any = None, **options: Any) -> Any:
        """Declare a prompt: it returns a string, content, a `Message` or a list of them."""
        return self._decorate("prompt", function, options)

    def state(self, opener: F) -> F:
        """Declare shared state, passed to every parameter that has the type `opener` returns or yields.

        It opens on first use. Code after a `yield` runs at shutdown.
        """
        self.openers.append(opener)
        return opener

    def add(self, spec: Spec, handler: Handler) -> None:
        """Declare a capability by its schemas, for one that has no typed function behind it.

        The plugin's name is put before `spec.name`. Arguments are converted and checked by JSON type and
        by name; any finer constraint is the handler's to check.
        """
        self._declare(Declaration(spec, handler, typed=False))

    def remove(self, kind: Kind, name: str) -> None:
        """Withdraw a capability, named without the plugin's prefix. Connected clients are told."""
        del self.declarations[kind, f"{self.name}_{name}"]
        self._changed()

    def seen_by(self, caller: Caller) -> "Plugin":
        """The plugin whose declarations `caller` gets. Override it if they depend on the caller."""
        return self

    def _decorate(self, kind: Kind, function: Any, options: dict[str, Any]) -> Any:
        def decorator(function: F) -> F:
            name = options.get("name") or getattr(function, "__name__", "")
            if unknown := [key for key in options if key not in _OPTIONS[kind]]:
                raise DefinitionError(
                    f"Plugin {self.name!r}, {name}: drop the option {', '.join(unknown)}. "
                    f"A {kind} has {', '.join(_OPTIONS[kind])}."
                )
            named: dict[str, Any] = options | {"name": name}
            spec = Spec(kind, **named)
            self._declare(Declaration(spec, function, typed=True))
            return function

        if isinstance(function, str):
            raise DefinitionError(f"Plugin {self.name!r}: write @plugin.{kind}(name={function!r}).")
        return decorator if function is None else decorator(function)

    def _declare(self, declaration: Declaration) -> None:
        spec = declaration.spec
        name = f"{self.name}_{spec.name}"
        mend = None
        if not spec.name or not _CAPABILITY_NAME.fullmatch(name):
            mend = f"{name!r} must be at most 64 letters, digits, '_' or '-'. Pass another name=."
        elif (spec.kind, name) in self.declarations:
            mend = f"there is already a {spec.kind} called {name}. Pass another name=."
        elif spec.read_only and spec.destructive:
            mend = "a tool cannot be both read_only and destructive. Drop one."
        elif spec.timeout is not None and not (isinstance(spec.timeout, (int, float)) and spec.timeout > 0):
            mend = "give timeout a number of seconds above 0."
        if mend:
            function = getattr(declaration.function, "__name__", spec.name)
            raise DefinitionError(f"Plugin {self.name!r}, {function}: {mend}")
        spec = spec._replace(
            name=name,
            untrusted=spec.untrusted or self.untrusted,
            development=spec.development or self.development,
        )
        self.declarations[spec.kind, name] = Declaration(spec, declaration.function, declaration.typed)
        self._changed()

    def _changed(self) -> None:
        for watcher in self.watchers:
            watcher()
