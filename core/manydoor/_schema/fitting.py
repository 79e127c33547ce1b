"""What the modules that fit a value to its schema share: their error, and their own keywords."""

Path = tuple[str | int, ...]

# Keywords for what JSON Schema cannot say of a pydantic type. Only `accepted.py` writes them.
DECIMAL = "x-decimal"
"""On a number that becomes a Decimal."""
RESHAPED = "x-reshaped"
"""On a value that a validator sees first, and may take in another shape."""
SPELLINGS = "x-spellings"
"""On an object: for each field that has aliases, the keys that name it."""
HIDDEN = "x-hidden"
"""On an object: the keys of the fields that its schema leaves out on purpose."""


class Mismatch(ValueError):
    """A value that does not fit its schema; the message names the place."""
