"""Which changes to a tool break its callers."""

from typing import Annotated, Any, Literal, NotRequired, TypedDict

import pytest
from pydantic import Field

from manydoor import Failure, Plugin
from manydoor.testing import Harness
from manydoor_cli.compatibility import breaking_changes, catalog_json
from tests.doors.project.kinds import Tree


class Small(TypedDict):
    a: int


class Large(Small):
    b: int


class Loose(TypedDict):
    a: NotRequired[int]


def export(takes=int, gives=int, **options):
    def tool(x): ...

    tool.__annotations__ = {"x": takes, "return": gives}
    plugin = Plugin("shop")
    plugin.tool(**options)(tool)
    with Harness(plugin) as harness:
        return catalog_json(harness.app.catalog.plugins())


@pytest.mark.parametrize(
    ("narrow", "wide"),
    [
        (int, float),
        (int, int | None),
        (int, Any),
        (Literal["a"], Literal["a", "b"]),
        (Literal["a"], str),
        (list[int], list[int | str]),
        (dict[str, int], dict[str, float]),
        (Annotated[int, Field(le=5)], Annotated[int, Field(le=9)]),
        (Annotated[int, Field(ge=1)], int),
        (Small, Loose),
        (tuple[int, str], tuple[float, str]),
    ],
)
def test_arguments_may_widen_and_results_may_narrow(narrow, wide):
    assert breaking_changes(export(narrow, wide), export(wide, narrow)) == []
    assert breaking_changes(export(takes=wide), export(takes=narrow))[0].startswith("tool shop_tool: x")
    assert breaking_changes(export(gives=narrow), export(gives=wide))[0].startswith("tool shop_tool: result")


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ({"takes": Tree, "gives": Tree}, {"takes": Tree, "gives": Tree}, []),
        ({"gives": Small}, {"gives": Large}, []),
        ({"gives": Large}, {"gives": Small}, ["result.b is gone"]),
        ({"takes": Small}, {"takes": Large}, ["x.b is now required"]),
        ({"takes": Large}, {"takes": Small}, ["x.b is gone"]),
        ({}, {"name": "renamed"}, ["it is gone"]),
        ({"read_only": True}, {}, ["it now writes, so read-only doors refuse it"]),
        ({}, {"destructive": True}, ["it is now destructive, so it needs approval"]),
        ({}, {"tags": ["a"], "open_world": False, "icons": ["https://shop.example/a.png"]}, []),
        (
            {"tags": ["a", "b"]},
            {"tags": ["b"]},
            ["it has lost the tag a, so rules for tag:a no longer match it"],
        ),
        ({}, {"visibility": "app"}, ["it is now only for views"]),
        ({"visibility": "app"}, {}, []),
    ],
)
def test_changes_are_named(old, new, changes):
    assert breaking_changes(export(**old), export(**new)) == [f"tool shop_tool: {one}" for one in changes]


@pytest.mark.parametrize("old", [[], {"version": 2}, {"version": 1, "tools": [{}]}])
def test_what_is_no_export_is_refused(old):
    with pytest.raises(Failure, match="old catalog"):
        breaking_changes(old, export())
