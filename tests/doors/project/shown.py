"""What a client shows of a capability: tags, icons, hints and views."""

from typing import Annotated

from pydantic import SecretStr

from manydoor import Credential, Plugin, View

ICON = {"src": "https://shop.example/dark.png", "sizes": ["48x48"], "theme": "dark"}
PAGE = "<!doctype html>\n<p>é…</p><script>go()</script>"

plugin = Plugin("shown", untrusted=True)


def page() -> str:
    return PAGE


@plugin.tool(
    read_only=True,
    open_world=False,
    tags={"sales", "eu"},
    icons=["shown.svg", ICON],
    view=View(page, connect=["https://api.example"], permissions=["clipboard_write"], border=False),
)
def chart(key: Annotated[SecretStr | None, Credential("X-Shop-Key")] = None) -> int:
    return 1


@plugin.tool(read_only=True, open_world=True, visibility="app")
def points() -> list[int]:
    return list(range(2000))


@plugin.resource("shown://rates", tags=["eu"], icons=[ICON])
def rates() -> str:
    return "1.1"


@plugin.prompt(tags=["eu"], icons=[ICON])
def pitch() -> str:
    return "Sell."
