"""The context, settings, state and questions are found however a hint spells them."""

import sys
from collections.abc import Iterator
from typing import Annotated, Final, NewType, Optional, TypeVar

import pytest
from pydantic import BaseModel
from typing_extensions import TypeAliasType

from manydoor import Ask, Context, Plugin
from manydoor.testing import Harness

T = TypeVar("T")


class Settings(BaseModel):
    size: int = 1


class Storage:
    pass


class Store(Storage):
    pass


class OwnContext(Context):
    pass


class Question(Ask):
    pass


Marked = TypeAliasType("Marked", Annotated[T, "note"], type_params=(T,))
Same = TypeAliasType("Same", T, type_params=(T,))
Opened = TypeAliasType("Opened", Iterator[Store])
Asked = Annotated[int, Ask("How many?")]


def spellings(name):
    """Each way to write the hint that has this name in this module."""
    hint = globals()[name]
    yield from (hint, name, f"None | {name}", f"Final[{name}]", Final[hint], None | hint)
    yield from (Annotated[Annotated[hint, 1] | None, 2], Optional[Annotated[hint, 1]], Optional[name])  # noqa: UP045
    yield from (TypeAliasType("Alias", hint), TypeAliasType("Alias", name), Marked[hint], Same[hint] | None)
    yield from (NewType("New", hint), TypeVar("Bound", bound=hint), TypeVar("Bound", bound=name))
    if sys.version_info >= (3, 12):
        scope = {}
        exec(f"type Inner = {name}\ntype Outer[V] = V | None", globals(), scope)
        yield from (scope["Inner"], scope["Outer"][scope["Inner"]])


def harness_for(hint):
    plugin = Plugin("shop", settings=Settings)

    @plugin.state
    def store(settings: TypeAliasType("Alias", Settings)) -> Opened:
        yield Store()

    def tool(x):
        return type(x).__name__

    tool.__annotations__["x"] = hint
    plugin.tool(tool)
    return Harness(plugin, answers={"x": 3})


GIVEN = {"Context": "Context", "OwnContext": "Context", "Settings": "Settings", "Storage": "Store"}


@pytest.mark.parametrize(
    ("hint", "given"), [(hint, given) for name, given in GIVEN.items() for hint in spellings(name)]
)
def test_what_is_given_is_found(hint, given):
    with harness_for(hint) as harness:
        assert harness.call("shop_tool") == given
        assert harness.list("tool")[0]["input_schema"]["properties"] == {}


@pytest.mark.parametrize("hint", [*spellings("Asked"), Annotated[int, Question("How many?")]])
def test_a_question_is_found(hint):
    with harness_for(hint) as harness:
        assert harness.list("tool")[0]["asks"] == {"x": "How many?"}
        assert harness.call("shop_tool") == "int"


def test_a_model_that_is_related_to_the_settings_is_still_an_argument():
    class Override(Settings):
        pass

    with harness_for(Override) as harness:
        assert harness.call("shop_tool", {"x": {"size": 2}}) == "Override"


def test_an_alias_may_name_itself():
    with harness_for(Nested) as harness:
        assert harness.call("shop_tool", {"x": [[], [[]]]}) == "list"


Nested = TypeAliasType("Nested", "list[Nested]")
