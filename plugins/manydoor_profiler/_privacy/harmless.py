"""Remembers texts that held no secret, since most of a profile's texts recur."""

_MAX_TEXTS = 1000
_LONGEST_TEXT = 2000


class HarmlessTexts(set[str]):
    """The texts that a search has left unchanged, in bounded memory.

    An owner that learns of a new secret makes a new set, and does not empty the old one. A thread that is
    still searching without that secret then adds its text to a set that nobody asks.
    """

    def note(self, text: str, searched: str) -> None:
        """Remember a text, if it is the same after the search."""
        if text == searched and len(text) <= _LONGEST_TEXT:
            if len(self) >= _MAX_TEXTS:
                self.clear()
            self.add(text)
