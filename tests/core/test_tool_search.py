"""What a door that searches lists, and what a search answers."""

import json
import random

import pytest

from manydoor import App, Caller, Channel, Failure, Plugin, Spec, load_config
from manydoor.skills import TOOLS, search_tools

BOXED = "".join(f"plugins.{name}.enabled = false\n" for name in ("app", "db", "env", "logs", "profiler"))


async def nothing(arguments, context):
    return None


def plugin_of(name, *specs, **options):
    plugin = Plugin(name, **options)
    for spec in specs:
        plugin.add(spec, nothing)
    return plugin


class Door:
    def __init__(self, app):
        self.app, self.gateway = app, app.gateway("mcp")
        self.tool_search = self.gateway.tool_search

    def search(self, query, caller=None, **arguments):
        channel = Channel(caller or Caller())
        return self.app.wait(self.tool_search.request("tools_search", {"query": query, **arguments}, channel))

    def listed(self, caller=None):
        return self.tool_search.listed([*self.gateway.specs("tool", caller or Caller()), *TOOLS])


@pytest.fixture
def open_door(tmp_path):
    apps = []

    def make(*plugins, rules=""):
        (tmp_path / "manydoor.toml").write_text(f"{BOXED}[doors.mcp]\nsearch = true\n{rules}")
        apps.append(App(load_config(tmp_path), plugins=plugins))
        return Door(apps[-1])

    yield make
    for app in apps:
        app.close()


def names(reply):
    return [entry["name"] for entry in reply.value["tools"]]


def test_a_thousand_tools_are_listed_in_little(open_door):
    marks = [{"read_only": True}, {}, {"destructive": True}]
    plugins = [
        plugin_of(
            f"service{number}",
            *(Spec("tool", f"task{tool}", **marks[tool % 3]) for tool in range(10)),
            instructions=f"Use service {number} when a customer asks about it. " * 3,
        )
        for number in range(100)
    ]
    door = open_door(*plugins, rules="reply_bytes = 20000")
    listed = [(spec.name, spec.description, spec.input_schema) for spec in door.listed()]
    instructions = door.tool_search.instructions()
    assert len(json.dumps(listed, separators=(",", ":"))) + len(instructions) < 1500 * 3.75
    assert "service99:" not in instructions
    assert "Use service 99" in door.search("service99").value["instructions"]["service99"]


def test_pages_count_what_they_leave_out(open_door):
    door = open_door(plugin_of("shop", *(Spec("tool", f"order_{number}") for number in range(23))))
    first = door.search("orders").value
    assert (len(first["tools"]), len(first["next"]), first["more"]) == (5, 10, 18)
    seen = [name for offset in range(0, 30, 5) for name in names(door.search("orders", offset=offset))]
    assert sorted(seen) == sorted(f"shop_order_{number}" for number in range(23))
    assert seen[5:15] == first["next"]


def test_a_caller_learns_nothing_of_what_it_may_not_use(open_door):
    specs = Spec("tool", "find_order", read_only=True), Spec("tool", "drop_order", destructive=True)
    door = open_door(plugin_of("shop", *specs), plugin_of("hr", Spec("tool", "order"), instructions="Pay."))
    clerk = Caller("clerk", allow=("shop_find_*",))
    assert len(names(door.search("order"))) == 3
    for query in ("order", "shop_drop_order", "hr_order.salary"):
        reply = door.search(query, clerk)
        assert (names(reply), reply.value["more"]) == (["shop_find_order"], 0)
    search, read = [spec for spec in door.listed(clerk) if spec.plugin == "tools"]
    assert search.description.endswith("Tools by prefix: shop (1).")
    assert read.name == "tools_call_read"
    assert "Pay." not in door.tool_search.instructions(clerk)


def test_tags_and_scopes_choose_what_is_listed_and_found(open_door):
    specs = Spec("tool", "find_order", tags=["common"]), Spec("tool", "drop_order", tags=["admin"])
    rules = "always_list = ['tag:common']\n[[access.rules]]\nscope = 'orders'\nallow = ['tag:common']"
    jwt = "[access.jwt]\nissuer = 'https://login.example'\naudience = 'shop'\njwks = 'keys.json'"
    door = open_door(plugin_of("shop", *specs), rules=f"{rules}\n{jwt}")
    clerk = Caller("sub:clerk", claims={"sub": "clerk"}, scopes=("orders",))
    assert [spec.name for spec in door.listed(clerk) if spec.plugin == "shop"] == ["shop_find_order"]
    assert names(door.search("order", clerk)) == ["shop_find_order"]


def test_a_tool_for_views_is_listed_for_the_host_and_kept_from_the_model(open_door):
    page = Spec("resource", "show", uri="ui://shop/show", mime_type="text/html;profile=mcp-app")
    shop = plugin_of(
        "shop", Spec("tool", "show", view=page.uri), page, Spec("tool", "redraw", visibility="app")
    )
    unseen = plugin_of("mail", Spec("tool", "redraw", visibility="app"))
    door = open_door(shop, unseen, rules="always_list = ['shop_show']")
    assert [spec.name for spec in door.listed() if spec.plugin in ("shop", "mail")] == [
        "shop_show",
        "shop_redraw",
    ]
    assert names(door.search("redraw")) == []
    with pytest.raises(Failure, match="Only a view"):
        door.app.wait(door.tool_search.request("tools_call_write", {"name": "shop_redraw"}))


def test_a_search_in_an_envelope_is_told_to_come_by_itself(open_door):
    door = open_door(plugin_of("shop", Spec("tool", "find", read_only=True)))
    with pytest.raises(Failure, match="Call tools_search itself"):
        door.app.wait(door.tool_search.request("tools_call_read", {"name": "tools_search"}))


def test_a_search_says_when_tools_did_not_load(open_door):
    broken = Plugin("broken")
    broken.tool(name="find")(lambda *anything: None)
    door = open_door(broken)
    assert "did not load" in door.search("find").value["warning"]
    assert "warning" not in door.search("find", Caller("clerk", allow=("shop_*",))).value


def test_one_tool_that_is_left_out_is_mentioned_only_when_nothing_is_found(open_door):
    shop = plugin_of("shop", Spec("tool", "find_order"))
    shop.problems.append("shop: GET /odd is left out.")
    door = open_door(shop, plugin_of("mail", Spec("tool", "send", tags=("open",))))
    assert "warning" not in door.search("order").value
    assert "warning" not in door.search("send", Caller("clerk", allow=("tag:open",))).value
    assert "did not load" in door.search("odd").value["warning"]


def random_schema(rng, depth):
    described = {"description": "Wörds 語 " * rng.choice([0, 3, 40])}
    if not depth or rng.random() < 0.4:
        return described | {"type": "string", "enum": [f"v{n}" for n in range(rng.choice([1, 5, 60]))]}
    members = {f"field_{n}": random_schema(rng, depth - 1) for n in range(rng.choice([1, 3, 8]))}
    shape = {"type": "object", "properties": members, "required": ["field_0"]}
    return described | rng.choice([shape, {"type": "array", "items": shape}, {"anyOf": [shape, True]}])


@pytest.mark.parametrize(("rules", "most_bytes"), [("", 12_000), ("reply_bytes = 1000", 1000)])
def test_a_result_is_bounded_and_says_what_it_abridged(open_door, rules, most_bytes):
    rng = random.Random(1)
    specs = []
    for number in range(15):
        members = {f"p{n}": random_schema(rng, 2) for n in range(rng.choice([1, 4, 12]))}
        schema = {"type": "object", "properties": members, "required": ["p0"]}
        specs.append(Spec("tool", f"t{number}", "Ships. " * rng.choice([1, 900]), input_schema=schema))
    door = open_door(plugin_of("big", *specs, untrusted=True), rules=rules)
    whole = {spec.name: spec for spec in door.gateway.specs("tool")}
    for offset in range(0, 15, 5):
        reply = door.search("ship", offset=offset)
        assert len(reply.fenced(reply.json).encode()) <= most_bytes
        for entry in reply.value["tools"]:
            spec = whole[entry["name"]]
            is_whole = (entry["description"], entry.get("input_schema")) == (
                spec.description,
                spec.input_schema,
            )
            assert is_whole != entry.get("abridged", False)
            assert rules or "p0" in entry["input_schema"]["properties"]


def test_an_abridged_tool_can_be_read_a_part_at_a_time(open_door):
    fields = {f"f{n}": {"type": "string", "description": "Says something. " * 8} for n in range(100)}
    items = {"type": "array", "items": {"type": "object", "properties": fields}}
    spec = Spec("tool", "checkout", input_schema={"type": "object", "properties": {"items": items}})
    door = open_door(plugin_of("shop", spec))
    assert door.search("checkout").value["tools"][0]["abridged"]
    assert door.search("shop_checkout").value["tools"][0]["input_schema"] == spec.input_schema
    assert door.search("shop_checkout.items.f7").value["tools"][0]["input_schema"] == fields["f7"]
    with pytest.raises(Failure, match="Did you mean items"):
        door.search("shop_checkout.item")


@pytest.mark.parametrize(
    "arguments",
    [
        {"query": " "},
        {"query": None},
        {"query": "x" * 1001},
        {"query": "a", "offset": -1},
        {"query": "a", "n": 1},
    ],
)
def test_a_wrong_search_is_refused(open_door, arguments):
    with pytest.raises(Failure) as raised:
        open_door().search(**arguments)
    assert raised.value.code == "invalid_argument"


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("remove a configmap", "k_deleteConfigMap"),
        ("show config map", "k_readConfigMap"),
        ("organization", "k_list_orgs"),
        ("invoic", "k_send"),
        ("billing", "k_send"),
        ('name: "invoices" OR* (NEAR', "k_send"),
    ],
)
def test_ranking(query, best):
    specs = [Spec("tool", f"k_{name}") for name in ("readConfigMap", "deleteConfigMap", "list_orgs")]
    specs.append(Spec("tool", "k_send", "Send an invoice.", tags=["billing"]))
    assert search_tools(specs, query)[0].name == best
