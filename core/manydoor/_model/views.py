"""`View`: the page in which an MCP Apps host shows a tool's result, and the resource that serves it."""

import codecs
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Literal

from manydoor._model.errors import Failure
from manydoor._model.spec import VIEW_SCHEME, VIEW_TYPE, Spec

Permission = Literal["camera", "microphone", "geolocation", "clipboard_write"]
Page = str | os.PathLike[str] | Callable[..., Any]

_PERMISSIONS = {
    "camera": "camera",
    "microphone": "microphone",
    "geolocation": "geolocation",
    "clipboard_write": "clipboardWrite",
}
# A host writes each into a policy, where a space, a quote or a semicolon would start something else.
_ORIGIN = r"(?a)(https?|wss?)://(\*\.)?([\w.-]+|\[[0-9a-fA-F:]+\])(:(\d+|\*))?(/[\w./%~@-]*)?|data:|blob:"


class View:
    """The HTML page in which an MCP Apps host shows a tool's result, with what the page may reach.

        @plugin.tool(view=View("map.html", assets=["https://tiles.example"], border=False))
        def route(start: str, end: str) -> Route: ...

    By default the page can reach no other site. A wrong option is a `DefinitionError` of the tool.

    Args:
        page: The path of a file, from the plugin's module, or a function that returns the HTML. The function
            may take the context, the settings and state.
        connect: The origins that its scripts may send requests to, such as `https://api.example`.
        assets: The origins that it may load scripts, styles, images, fonts and media from.
        frames: The origins that it may show in frames.
        base_uris: The origins that its `<base>` element may name.
        permissions: What it asks of the browser: `camera`, `microphone`, `geolocation` or `clipboard_write`.
        border: Whether the host should draw a border and a background. None leaves that to the host.
        domain: The origin that the host should serve it from, in the form that the host documents.
        reveals_secrets: It is sent even if it holds a secret, such as a map's key for browsers.
    """

    def __init__(
        self,
        page: Page,
        *,
        connect: Iterable[str] = (),
        assets: Iterable[str] = (),
        frames: Iterable[str] = (),
        base_uris: Iterable[str] = (),
        permissions: Iterable[Permission] = (),
        border: bool | None = None,
        domain: str | None = None,
        reveals_secrets: bool = False,
    ) -> None:
        self._page = page
        self._origins = {
            "connectDomains": _as_list(connect),
            "resourceDomains": _as_list(assets),
            "frameDomains": _as_list(frames),
            "baseUriDomains": _as_list(base_uris),
        }
        self._permissions = _as_list(permissions)
        self._border = border
        self._domain = domain
        self._reveals_secrets = reveals_secrets

    def resource(self, plugin: str, tool: Spec, folder: Path) -> tuple[Spec, Callable[..., Any]]:
        """Not for authors: the spec and function of the resource that serves it for one tool.

        The resource has the tool's name and tags, so that a rule for the tool holds for its view too.

        Raises:
            ValueError: An option is wrong, or the file is missing.
        """
        spec = Spec(
            "resource",
            tool.name,
            f"The page that shows the result of {plugin}_{tool.name}.",
            uri=f"{VIEW_SCHEME}{plugin}/{tool.name}",
            mime_type=VIEW_TYPE,
            reveals_secrets=self._reveals_secrets,
            privileged=tool.privileged,
            tags=tool.tags,
            ui=self._settings() or None,
        )
        return spec, self._page if callable(self._page) else _reader(self._page, folder)

    def _settings(self) -> dict[str, Any]:
        """The options as the extension spells them.

        Raises:
            ValueError: One is wrong.
        """
        settings: dict[str, Any] = {}
        for key, origins in self._origins.items():
            for origin in origins:
                if not (isinstance(origin, str) and re.fullmatch(_ORIGIN, origin)):
                    raise ValueError(f"{origin!r} is no origin. Write one such as https://api.example.")
                settings.setdefault("csp", {}).setdefault(key, []).append(origin)
        for permission in self._permissions:
            if str(permission) not in _PERMISSIONS:
                raise ValueError(f"{permission!r} is no permission. There are {', '.join(_PERMISSIONS)}.")
            settings.setdefault("permissions", {})[_PERMISSIONS[permission]] = {}
        if not (isinstance(self._border, bool | None) and isinstance(self._domain, str | None)):
            raise ValueError("a view's border is True or False, and its domain is text.")
        if self._border is not None:
            settings["prefersBorder"] = self._border
        if self._domain:
            settings["domain"] = self._domain
        return settings


def _as_list(given: Any) -> list[Any]:
    if isinstance(given, (set, frozenset)):
        return sorted(given, key=str)  # A set's order differs from one process to the next.
    return [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)


def _reader(path: object, folder: Path) -> Callable[[], str]:
    """A function that reads the file anew for each request, so that an edit shows at once.

    Raises:
        ValueError: There is no such file.
    """
    if not isinstance(path, (str, os.PathLike)) or "<" in str(path):
        raise ValueError("give a view as the path of an HTML file, or as a function that returns HTML.")
    file = folder / path
    if not os.path.isfile(file):
        raise ValueError(f"there is no file {file} for its view.")

    def page() -> str:
        try:
            data = file.read_bytes()
            is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            return data.decode("utf-16" if is_utf16 else "utf-8-sig")
        except OSError as error:
            raise Failure(f"The view {file.name} cannot be read ({error.strerror}).", "unavailable") from None
        except UnicodeDecodeError:
            raise Failure(f"The view {file.name} must be saved as UTF-8.", "unavailable") from None

    return page
