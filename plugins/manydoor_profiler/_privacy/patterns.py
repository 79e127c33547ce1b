"""Regular expressions that are compiled at their first use, since most programs need few of them."""

import re
from typing import Any, cast


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = pattern, flags

    def __getattr__(self, name: str) -> Any:
        # Once it is an attribute, a method is found without coming here.
        found = vars(self)[name] = getattr(re.compile(*self._source), name)
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Return an object with the methods of the compiled pattern. The functions of `re` do not accept it."""
    return cast("re.Pattern[str]", _LazyPattern(pattern, flags))
