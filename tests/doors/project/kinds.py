"""A plugin with one capability for each kind of argument and result."""

import enum
import math
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict
from uuid import UUID

from pydantic import AliasChoices, BaseModel, Field, computed_field
from pydantic.alias_generators import to_camel

from manydoor import Audio, Context, Failure, File, Image, Message, Plugin, Text

plugin = Plugin("kinds", instructions="Use to try each kind of value.")
PNG = b"\x89PNG\r\n\x1a\n\xff\xfe"


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Filter(BaseModel):
    status: Literal["open", "paid"] = "open"
    least: int = Field(0, ge=0)


@dataclass
class Point:
    x: float
    y: float


class Label(TypedDict):
    title: str
    weight: NotRequired[int]


class Tree(BaseModel):
    name: str
    children: list["Tree"] = []


class Everything(BaseModel):
    whole: int
    real: float
    text: str
    flag: bool
    blob: bytes
    day: date
    moment: datetime
    colour: Colour
    maybe: str | None
    either: int | str
    points: list[Point]
    table: dict[str, list[int]]


class Reading(BaseModel):
    value: float = 0
    extra: Any = None


class Invoice(
    BaseModel, alias_generator=to_camel, validate_by_name=True, extra="allow", ser_json_bytes="hex"
):
    unit_price: Decimal
    note: str = Field("", validation_alias=AliasChoices("note", "comment"))
    signature: bytes = b""
    scans: dict[str, list[bytes]] = {}

    @computed_field
    def first_scans(self) -> Any:
        return [scans[:1] for scans in self.scans.values()]


class Measured(BaseModel):
    whole: int | None = None
    real: float | None = None
    flag: bool | None = None
    day: date | None = None


@plugin.tool(read_only=True)
def add(a: int, b: int = 2) -> int:
    """Add two numbers.

    Args:
        a: The first.
        b: The second.
    """
    return a + b


@plugin.tool(read_only=True)
async def text(value: str) -> str:
    return value


@plugin.tool
def find(levels: list[str] = [], filter: Filter | None = None, limit: int = 20, note: str | None = None):  # noqa: B006
    return {"levels": levels, "filter": filter, "limit": limit, "note": note}


@plugin.tool
def text_or_list(value: str | list[str]) -> str:
    return type(value).__name__


@plugin.tool
def awkward(help: str, format: str, json: str, title: str, properties: int, yes: bool = False) -> list[Any]:
    return [help, format, json, title, properties, yes]


@plugin.tool
def typed(
    colour: Colour,
    point: Point,
    label: Label,
    day: date,
    path: Path,
    blob: bytes,
    price: Decimal,
    key: UUID,
    size: Annotated[int, Field(ge=1, le=9)] = 1,
) -> list[str]:
    return [repr(one) for one in (colour, point, label, day, path.parts, blob, price, key.int, size)]


@plugin.tool
def when(moment: datetime) -> datetime:
    return moment


@plugin.tool
def echo(value: Everything) -> Everything:
    return value


@plugin.tool
def anything(value: Any) -> Any:
    return value


@plugin.tool
def trees(tree: Tree) -> list[Tree]:
    return [tree, *tree.children]


@plugin.tool
def count(to: int) -> Iterator[int]:
    yield from range(to)


@plugin.tool
def nothing() -> None:
    pass


@plugin.tool
def misfit(how: Literal["dict", "changed", "unfinished"]) -> list[Filter]:
    changed = Filter()
    changed.least = -1
    unfinished = Filter.model_construct(status="lost")
    return [Filter(), {"dict": {"least": "many"}, "changed": changed, "unfinished": unfinished}[how]]


@plugin.tool
def non_finite(where: Literal["field", "any", "plain"]) -> dict[str, Any]:
    inner = {"field": Reading(value=math.nan), "any": Reading(extra=[math.inf]), "plain": -math.inf}
    return {"reading": inner[where]}


@plugin.tool
def invoice(value: Invoice) -> Invoice:
    return value


@plugin.tool
def tally(keys: list[Any], in_model: bool = False) -> Any:
    """Number the keys, of which a list stands for a tuple."""
    counts = {tuple(key) if isinstance(key, list) else key: index for index, key in enumerate(keys)}
    return Reading(extra=counts) if in_model else {"value": 0.0, "extra": counts}


@plugin.tool
def measured(rows: list[dict[str, Any]]) -> list[Measured]:
    return rows


@plugin.tool
def frame(prices: list[float | None], form: Literal["frame", "records", "array"]) -> Any:
    import pandas

    table = pandas.DataFrame({"price": pandas.Series(prices, dtype="float64"), "at": pandas.NaT})
    forms = {"frame": table, "records": table.to_dict("records"), "array": table["price"].to_numpy()}
    return {"count": table["price"].count(), "prices": forms[form]}


@plugin.tool
def ported():
    from mcp_types import ImageContent

    return ["Look:", ImageContent(type="image", data=b64encode(PNG).decode(), mime_type="image/png")]


@plugin.tool
def surrogate(where: Literal["result", "key", "failure", "exception"]) -> Any:
    if where == "failure":
        raise Failure("bad \udc80 name")
    if where == "exception":
        raise ValueError("bad \udc80 name")
    return {"name": "bad \udc80 name"} if where == "result" else {"bad \udc80": 1}


@plugin.tool
def fail(code: str) -> None:
    raise Failure("Try another way.", code=code)


@plugin.tool
def picture() -> Image:
    return Image(PNG)


@plugin.tool
def media() -> list[Text | Image | Audio | File]:
    return [Text("Look:"), Image(PNG), Audio(PNG), File("a,b", "text/csv", "kinds://table.csv")]


@plugin.tool
def where(ctx: Context) -> str:
    return ctx.root.name


@plugin.resource("kinds://read me")
def readme() -> str:
    """A URI with a space."""
    return "Read me."


@plugin.resource("kinds://point/{x}/{y}")
def point(x: float, y: float) -> Point:
    if x < 0:
        raise Failure("No such point.", code="not_found")
    return Point(x, y)


@plugin.resource("kinds://file/{name}")
def file(name: str) -> str:
    return name


@plugin.resource("kinds://tree/{+path}{?depth}")
def tree(path: str, depth: int = 1) -> list[Any]:
    return [path, depth]


@plugin.resource("kinds://logo", mime_type="image/png")
def logo() -> bytes:
    return PNG


@plugin.prompt
def triage(order: int, colour: Colour = Colour.RED) -> str:
    """Triage an order."""
    return f"Triage order {order + 1}, {colour.value}."


@plugin.prompt
def dialogue() -> list[Any]:
    return ["Look:", Image(PNG), Message("I see.", role="assistant")]
