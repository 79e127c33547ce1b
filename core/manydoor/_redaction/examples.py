"""Recognises the stand-ins that documentation writes where a password would go."""

from manydoor._redaction.spans import Span, compiled, line_start

_REACH = 200
_LONGEST_STOCK_WORD = 16
_STOCK_WORD = r"""(?ix) (?:my|a|top)?[ _-]? (?:secret|pass(?:word|wd)?|pwd?|psw|token|key) (?:123)?
  | foo|bar|baz|foobar|example|test|tiger|guest|change[_-]?me|abc|abc123|123(?:45|456)?|keyboard[ ]cat
  | [a-z]|xyz|abcd(?:efg?)?|sample"""
_COMMENT_OR_DOCTEST = r"[ \t]*(?:#|//|/?\*|>>>|\.\.\.) ?[ \t/!*]"
_WORD_FOR_PASSWORD = (
    r"(?i)\[?(?:my|your|the|proxy)?[_-]?(?:pass(?:word|wd|phrase)?|pwd?|p|secret|token|bar)\]?"
)
_WORD_FOR_USER = r"(?i)(?:my|your|the|proxy)?[_-]?(?:user(?:[_-]?(?:name|id))?|u|login|name|foo)|"
_BADGE = "badge.svg?token="
_CONSTANT = r"[A-Z]+(?:_[A-Z]+)+|PASSWORD"


def is_example(text: str, span: Span) -> bool:
    """Whether a span is a stock word such as `secret` or `foo`, in a comment or a doctest.

    Anywhere else, the same word is a weak password. The token of a README's badge is made to be shown too.
    """
    start, end = span
    if text.endswith(_BADGE, 0, start):
        return True
    if end - start > _LONGEST_STOCK_WORD or not compiled(_STOCK_WORD).fullmatch(text, start, end):
        return False
    return bool(compiled(_COMMENT_OR_DOCTEST).match(text, line_start(text, start, _REACH)))


def is_form(user: str, password: str) -> bool:
    """Whether a login only shows where its parts go, as `user:password` does."""
    if compiled(_CONSTANT).fullmatch(password):
        return True
    return bool(compiled(_WORD_FOR_USER).fullmatch(user) and compiled(_WORD_FOR_PASSWORD).fullmatch(password))
