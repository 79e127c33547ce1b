"""A plugin that passes on another server's view, and one of its tools and resources."""

from pathlib import Path

from manydoor import Plugin, Spec
from manydoor.doors import VIEW_TYPE, adapt_view

URI = "ui://maps/page.html"

plugin = Plugin("maps", untrusted=True)


def add(spec, result):
    async def handler(arguments, context):
        return result

    plugin.add(spec, handler)


async def page(arguments, context):
    specs = {declared.spec.name: declared.spec for declared in plugin.declarations.values()}
    tools = {"find.place": specs["maps_find"], "name": specs["maps_name"], "</script>": specs["maps_name"]}
    return adapt_view(Path(context.root, "foreign.html").read_text("utf-8"), URI, tools, "maps:")


add(Spec("tool", "find", read_only=True, view=URI), {"city": "Zürich", "_notice": "its own"})
add(Spec("tool", "name", read_only=True, visibility="app"), '{"as": "text"}')
add(Spec("resource", "tiles", uri="maps:maps://tiles"), "two\nlines")
plugin.add(Spec("resource", "page", uri=URI, mime_type=VIEW_TYPE), page)
