"""Writes a message as JSON, with msgspec where that is installed."""

from collections.abc import Callable
from typing import Any

from pydantic_core import to_json, to_jsonable_python

encode_json: Callable[[Any], bytes]
try:
    import msgspec
except ImportError:
    encode_json = to_json
else:
    # msgspec escapes a long string six times as fast as pydantic, which converts the types that it lacks.
    encode_json = msgspec.json.Encoder(enc_hook=to_jsonable_python).encode
