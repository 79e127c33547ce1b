"""How a view is declared, who may read it, and that its page arrives as it was written."""

import asyncio
import codecs
from contextlib import ExitStack

import pytest

from manydoor import App, Context, DefinitionError, File, Plugin, Spec, View
from manydoor.doors import VIEW_TYPE, CutReply
from tests.doors.projects import refusal

PAGE = "<!doctype html>\r\n<p>é…</p><script>go()</script>"
URI = "ui://shop/sales"
SECRET = "k8Hq2LmZ0pXw4Rt7"


@pytest.fixture
def plugin(tmp_path):
    (tmp_path / "page.html").write_bytes(PAGE.encode())
    plugin = Plugin("shop")
    plugin.folder = tmp_path
    return plugin


@pytest.fixture
def open_door(tmp_path, plugin):
    """Return the gateway of a door that has some rules."""

    def opened(rules=""):
        (tmp_path / "manydoor.toml").write_text(f"[doors.rest]\n{rules}")
        return apps.enter_context(App(tmp_path, plugins=[plugin])).gateway("rest")

    with ExitStack() as apps:
        yield opened


def sales() -> int:
    return 1


def read(gateway, uri=URI):
    return asyncio.run(gateway.request("resource", uri, {}))


def own(gateway, kind):
    return [spec for spec in gateway.specs(kind) if spec.plugin == "shop"]


@pytest.mark.parametrize(
    "saved",
    [PAGE.encode(), codecs.BOM_UTF8 + PAGE.encode(), PAGE.encode("utf-16")],
    ids=["plain", "bom", "utf16"],
)
def test_a_file_is_read_anew_and_arrives_whole(tmp_path, plugin, open_door, saved):
    plugin.tool(view="page.html")(sales)
    gateway = open_door()
    (tmp_path / "page.html").write_bytes(b"old")
    assert read(gateway).value == "old"
    (tmp_path / "page.html").write_bytes(saved)
    reply = read(gateway)
    assert (reply.value, reply.mime_type, reply.redacted) == (PAGE, VIEW_TYPE, 0)


def test_a_file_in_another_encoding_is_refused(tmp_path, plugin, open_door):
    plugin.tool(view="page.html")(sales)
    (tmp_path / "page.html").write_bytes(PAGE.encode("cp1252"))
    assert refusal(read, open_door()) == ("unavailable", "The view page.html must be saved as UTF-8.")


def test_a_function_gets_what_a_resource_does(tmp_path, plugin, open_door):
    async def page(ctx: Context) -> str:
        return f"<p>{ctx.root.name}"

    plugin.tool(view=page)(sales)
    assert read(open_door()).value == f"<p>{tmp_path.name}"


def test_options_are_spelt_as_the_extension_does(plugin, open_door):
    view = View(
        "page.html",
        connect=["wss://live.example:8443"],
        assets="https://*.cdn.example",
        frames={"https://b.example", "https://a.example"},
        base_uris=["http://localhost:*"],
        permissions=["camera", "clipboard_write"],
        border=False,
        domain="shop.example",
    )
    plugin.tool(view=view)(sales)
    assert own(open_door(), "resource")[0].ui == {
        "csp": {
            "connectDomains": ["wss://live.example:8443"],
            "resourceDomains": ["https://*.cdn.example"],
            "frameDomains": ["https://a.example", "https://b.example"],
            "baseUriDomains": ["http://localhost:*"],
        },
        "permissions": {"camera": {}, "clipboardWrite": {}},
        "prefersBorder": False,
        "domain": "shop.example",
    }


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"view": "absent.html"}, "there is no file"),
        ({"view": PAGE}, "a function that returns HTML"),
        ({"view": True}, "a function that returns HTML"),
        ({"view": View("page.html", connect=["api.example"])}, "is no origin"),
        ({"view": View("page.html", assets=["https://a.example; script-src *"])}, "is no origin"),
        ({"view": View("page.html", permissions=["usb"])}, "is no permission"),
        ({"view": View("page.html", border="thin")}, "True or False"),
        ({"view": "page.html", "visibility": ["app"]}, '"model" or "app"'),
    ],
)
def test_a_wrong_view_is_refused_and_declares_nothing(plugin, options, advice):
    with pytest.raises(DefinitionError, match=f"Plugin 'shop', sales: .*{advice}"):
        plugin.tool(**options)(sales)
    assert not plugin.declarations


def test_a_tool_takes_its_own_view_with_it_and_leaves_a_shared_one(plugin):
    plugin.tool(view="page.html")(sales)
    plugin.tool(name="again", view=URI)(sales)
    plugin.remove("tool", "again")
    assert len(plugin.declarations) == 2
    plugin.remove("tool", "sales")
    assert not plugin.declarations


@pytest.mark.parametrize(
    "rules",
    ['deny = ["shop_sales"]', 'deny = ["tag:money"]', 'deny = ["tag:view"]', 'allow = ["shop_other"]'],
)
def test_a_view_is_refused_with_its_tool_or_by_its_own_tag(plugin, open_door, rules):
    plugin.tool(view="page.html", tags=["money"])(sales)
    gateway = open_door(rules)
    assert refusal(read, gateway)[0] == "permission_denied"
    assert own(gateway, "resource") == []


def test_a_rule_that_allows_only_the_tool_allows_its_view(plugin, open_door):
    plugin.tool(view="page.html")(sales)
    gateway = open_door('allow = ["shop_sales"]')
    assert read(gateway, own(gateway, "tool")[0].view).value == PAGE


def test_a_privileged_tool_has_a_privileged_view(plugin, open_door):
    plugin.tool(view="page.html", privileged=True)(sales)
    gateway = open_door()
    gateway.expose("loopback")
    assert refusal(read, gateway)[0] == "permission_denied"


def test_a_tool_whose_view_is_refused_is_listed_without_it(plugin, open_door):
    plugin.resource("ui://shop/ä b", name="page", mime_type="text/html; profile=mcp-app")(lambda: PAGE)
    plugin.tool(view="ui://shop/ä b")(sales)
    assert own(open_door(), "tool")[0].view == "ui://shop/ä b"
    assert own(open_door('deny = ["shop_page"]'), "tool")[0].view is None


def test_a_reply_budget_spares_only_what_a_view_reads(plugin, open_door):
    def long() -> str:
        return "<p>" * 5000

    plugin.tool(name="sales", view=long)(long)
    plugin.tool(name="rows", visibility="app")(long)
    gateway = open_door("reply_bytes = 2000")
    assert read(gateway).value == asyncio.run(gateway.request("tool", "shop_rows", {})).value == long()
    with pytest.raises(CutReply):
        asyncio.run(gateway.request("tool", "shop_sales", {}))


def test_a_page_with_a_known_secret_is_sent_only_if_its_author_says_so(monkeypatch, plugin, open_door):
    def page() -> str:
        return f"<script>start('{SECRET}')</script>"

    monkeypatch.setenv("MAPS_API_KEY", SECRET)
    plugin.tool(view=page)(sales)
    plugin.tool(name="linked", view=View("page.html", assets=[f"https://cdn.example/{SECRET}/"]))(sales)
    plugin.tool(name="meant", view=View(page, reveals_secrets=True))(sales)
    gateway = open_door()
    for uri, place in {URI: "at line 1, column 16", "ui://shop/linked": "in its settings"}.items():
        _, message = refusal(read, gateway, uri)
        assert f"looks like a secret is {place}." in message
        assert SECRET not in message
    assert read(gateway, "ui://shop/meant").value == page()


def test_the_config_can_let_a_lookalike_through(plugin, open_door):
    def page() -> str:
        return '<script>\nlet password = "hunter2-Xy9$k"</script>'

    plugin.tool(view=page)(sales)
    assert "at line 2, column 17" in refusal(read, open_door())[1]
    assert read(open_door('[redaction]\nknown_only = ["tag:view"]')).value == page()


def add_view(plugin, result):
    async def handler(arguments, context):
        return result

    plugin.add(Spec("resource", "page", uri=URI, mime_type=VIEW_TYPE, ui={"prefersBorder": True}), handler)


@pytest.mark.parametrize("result", [PAGE, PAGE.encode(), File(PAGE), File(PAGE.encode()), {"html": PAGE}])
def test_a_handler_may_give_the_page_in_several_forms(plugin, open_door, result):
    add_view(plugin, result)
    reply = read(open_door())
    assert (reply.value, reply.spec.ui, reply.spec.tags) == (PAGE, {"prefersBorder": True}, ("view",))


def test_a_handler_may_give_settings_with_the_page(plugin, open_door):
    add_view(plugin, {"html": PAGE, "ui": {"csp": {}}})
    assert read(open_door()).spec.ui == {"csp": {}}


@pytest.mark.parametrize("result", [None, b"\xff", [File(PAGE), File(PAGE)], {"html": PAGE, "ui": 3}])
def test_a_result_that_is_no_page_is_refused(plugin, open_door, result):
    add_view(plugin, result)
    assert refusal(read, open_door()) == (
        "internal",
        "The view shop_page must be one HTML document, in UTF-8.",
    )
