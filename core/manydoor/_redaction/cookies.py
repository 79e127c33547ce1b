"""Finds the secrets among the cookies of a header."""

from manydoor._redaction.spans import Span, compiled
from manydoor._redaction.values import ALWAYS, UNLESS_PLAIN, is_secret
from manydoor._redaction.work import TooCostly, spend

_COOKIE = r""" ?(?P<name>[\w.%\[\]-]{1,96})=(?P<value>"[^"\s;]+"|[^\s;"'\\\x1b]*)(?P<more>;?)"""
_SESSION_COOKIE = r"sess|sid|token|auth"
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite", "priority")
_STEPS_FOR_A_COOKIE = 15
_LONGEST_COOKIE = 1_000_000


def secret_cookies(text: str, start: int) -> tuple[list[Span], int]:
    """The secret values of the cookies at `start`, and where the cookies end. With none, that is `start`.

    Raises:
        TooCostly: A cookie is too long.
    """
    spans, position = [], start
    while cookie := compiled(_COOKIE).match(text, position, position + 2 * _LONGEST_COOKIE):
        if cookie.end() - position > _LONGEST_COOKIE:  # It may have been cut short.
            raise TooCostly(f"it has a cookie of over {_LONGEST_COOKIE:,} characters")
        spend(_STEPS_FOR_A_COOKIE, cookie.end())
        name, value = cookie["name"].lower(), cookie["value"].rstrip(",)}")
        is_attribute = position > start and name in _COOKIE_ATTRIBUTES
        certainty = ALWAYS if compiled(_SESSION_COOKIE).search(name) else UNLESS_PLAIN
        if not is_attribute and is_secret(value.strip('"'), certainty):
            spans.append((cookie.start("value"), cookie.start("value") + len(value)))
        position = cookie.end()
        if not cookie["more"]:
            break
    return spans, position
