"""Tells the kinds of media type apart."""

import re

BYTES = "application/octet-stream"
JSON = "application/json"

_JSON = r"(application|text)/([\w.*+-]+\+)?json"
_TEXT = r"text/.+|.+[/+](x-)?(xml|yaml|toml|ndjson|jsonl|json-seq|javascript|graphql|sql|jwt)"


def essence(media_type: str) -> str:
    """The type without its parameters, in lower case."""
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    """Whether it is one JSON document."""
    return re.fullmatch(_JSON, essence(media_type)) is not None


def is_text(media_type: str) -> bool:
    """Whether it is text of any kind, JSON included."""
    return is_json(media_type) or re.fullmatch(_TEXT, essence(media_type)) is not None
