"""What a person seems to be asking about: the fields that the command or the error names."""

import re
from collections import Counter
from collections.abc import Sequence

from manydoor_profiler._analysis.functions import Function
from manydoor_profiler._analysis.profiles import Profile, file_and_line
from manydoor_profiler._analysis.trails import Ran, beneath

#: A path or a header says where a request goes and who sends it, and not what is wrong.
_NOT_THE_TOPIC = r"""https?://[^\s?'"]*|(?:-H|--header) ['"]?[\w-]+: ?\w*|\S+\.py\b"""
_WORD = r"[A-Za-z_]\w+"
_STATUS = r"\b[2-5]\d\d\b"
_SEARCH = r"\|\s*(?:e?grep|rg|jq)\s([^|;&]*)"
_FLAG = r"(?<!\S)--?[\w=-]+"
_TEMPLATE_CODE = r"\{[{%].*?[%}]\}"
_TAG_AS_NAME = r"\{%\s*(\w+)[^%]* as (\w+)\s*%\}"
#: A word that more functions use does not tell them apart.
_MAX_USERS = 3


def words_of_command(command: str) -> set[str]:
    """Return the words of a command that may name a field, as in `curl ... | grep total`."""
    return set(re.findall(_WORD, re.sub(_NOT_THE_TOPIC, " ", command)))


def searched_words(command: str) -> set[str]:
    """Return the words that a command looks for in its output, as `curl ... | grep -i Total` does."""
    patterns = " ".join(re.findall(_SEARCH, command))
    return set(re.findall(_WORD, re.sub(_FLAG, " ", patterns)))


def words_of_failure(profile: Profile) -> set[str]:
    """Return the words of a profile's exception, and the fields that it refused."""
    message = profile.parts.get("exception", {}).get("message", "")
    fields = [field["name"] for field in profile.parts.get("refusal", {}).get("fields", ())]
    return set(re.findall(rf"{_WORD}|{_STATUS}", " ".join([message, *fields])))


def names_in_template(place: str, lines: Sequence[str]) -> set[str]:
    """Return the names that a line of a template uses, and the tags whose results those names hold."""
    line = "".join(lines[file_and_line(place)[1] - 1 :][:1])
    names = set(re.findall(_WORD, " ".join(re.findall(_TEMPLATE_CODE, line))))
    return names | {tag for tag, name in re.findall(_TAG_AS_NAME, "\n".join(lines)) if name in names}


def with_topic(trail: Sequence[Ran], words: set[str]) -> list[Ran]:
    """Mark the functions that name one of some words, and what the lines that name one called."""
    users = Counter(word for ran in trail for word in words & ran.function.fields)
    rare = frozenset(word for word, count in users.items() if count <= _MAX_USERS)
    named = {ran.function for ran in trail if ran.function.name in rare}
    places = {place for ran in trail for place in ran.function.places_naming(rare, ran.lines)}
    named |= {ran.function for ran in trail if places & ran.call_sites}
    related: set[Function] = named | set(beneath(trail, named))
    return [
        ran._replace(topic=rare, is_on_topic=ran.function in related or bool(rare & ran.function.fields))
        for ran in trail
    ]
