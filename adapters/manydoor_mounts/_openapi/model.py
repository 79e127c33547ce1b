"""An API as plain data: all that a call needs of its document."""

from typing import Literal, NamedTuple

from manydoor.schemas import Schema

SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
PATH_VARIABLE = r"\{([^{}/]+)\}"

BodyKind = Literal["json", "form", "multipart", "text", "bytes"]
Place = tuple[str, str]
"""Where a request holds a value, such as `query`, and under which name. A header's name is in lower case."""


class Unusable(Exception):
    """A fault in a document, as a clause. Within an operation, it costs only that operation."""

    def of(self, method: str, path: str) -> str:
        """The sentence for an operation that has this fault."""
        return f"{method.upper()} {path} is left out: {self}."


class Parameter(NamedTuple):
    """A value in the path, the query, a header or a cookie, or one field of a body."""

    name: str
    """As the API knows it."""
    location: str
    """`path`, `query`, `header`, `cookie` or `body`."""
    style: str = "form"
    explode: bool = True
    allow_reserved: bool = False
    media_type: str | None = None
    """The type that the whole value is written as, in place of a style."""
    multi_segment: bool = False
    """Whether the document says that this part of a path may hold slashes."""
    filename_argument: str | None = None
    """For a file of a multipart body, the argument that names it."""


class Body(NamedTuple):
    """How arguments become a request's body."""

    kind: BodyKind
    media_type: str
    required: bool
    schema: Schema
    """All the rules for the body."""
    argument: str | None
    """The argument that is the whole body. With None, each field is an argument."""
    fields: dict[str, Parameter]
    """The fields, by their arguments' names."""
    type_argument: str | None
    """The argument that chooses another media type, if there is a choice."""
    advice: str = ""
    """Which arguments go together, where the body is optional or has several shapes."""


class Operation(NamedTuple):
    """One method of one path."""

    title: str | None
    description: str
    tags: tuple[str, ...]
    input_schema: Schema
    """What doors show. It has no references, and may leave deep fields out."""
    method: str
    path: str
    server: str | None
    """Its own server, if that is not the API's."""
    parameters: dict[str, Parameter]
    """By their arguments' names."""
    parameters_schema: Schema
    """All the rules for the arguments that are not in the body."""
    body: Body | None
    accept: str
    security: list[list[str]] | None
    """Sets of schemes, any one of which will do. None if the document does not say."""


class Scheme(NamedTuple):
    """A security scheme: where its secret goes."""

    location: str
    name: str
    prefix: str = ""
    """The word before the secret in an `Authorization` header."""

    @property
    def place(self) -> Place:
        """Where its secret goes."""
        return place_of(self.location, self.name)


class Api(NamedTuple):
    """A whole document."""

    instructions: str
    server: str
    """It may be relative to the document."""
    schemes: dict[str, Scheme | None]
    """None stands for a scheme that takes no secret that a config could give."""
    operations: dict[str, Operation]
    """By their own names."""
    faults: dict[str, str]
    """Why each of the other operations is left out, by its own name."""
    definitions: dict[str, Schema]
    """What `#/$defs/NAME` refers to in the operations' rules."""


def place_of(location: str, name: str) -> Place:
    """The place of a parameter or a secret, in a form that can be compared."""
    return location, name.lower() if location == "header" else name
