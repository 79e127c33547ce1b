"""Finds the value that a secret name is given in text.

The forms are `name=value`, `name: value`, JSON and reprs, headers, flags, XML, and pairs such as
`("name", "value")`. Escapes and colour codes are not handled here: see `escapes`.
"""

from functools import cache
from itertools import islice
from re import Match, Pattern

from manydoor._redaction.cookies import secret_cookies
from manydoor._redaction.literals import Setting, is_literal, is_quoted_code, is_word_about_header
from manydoor._redaction.mentions import Mention
from manydoor._redaction.names import is_name, is_password
from manydoor._redaction.spans import REDACTED, Span, compiled
from manydoor._redaction.stretches import end_of_run
from manydoor._redaction.unquoted import BARE, BARE_IN_URL, rest_of_passphrase, without_punctuation
from manydoor._redaction.values import (
    ALWAYS,
    IF_GENERATED,
    SCHEME,
    UNLESS_PLAIN,
    WINDOW,
    is_path,
    is_secret,
    password_likeness,
)
from manydoor._redaction.work import spend
from manydoor._redaction.wrapping import LINE_BREAK, MARGIN, QUOTED, later_pieces, may_be_joined

# What leads from the separator to the first character of the value.
_OPENING = rf"""(?x)
    (?P<gap> (?<==)[ ][ │]{{0,200}}+\r?\n[ │]{{1,200}}+(?=b?["'])  # to the next line, even in a drawn box
             # As a formatter wraps a long string: in brackets, or on the next line.
           | (?P<wrapped> (?<=[=:>])[ ]?(?P<bracket>\() (?:{LINE_BREAK})?
                        | (?:(?<=[ ]=)|(?<=[:,])|(?<==>)) (?:[ ]?\\)? {LINE_BREAK} )
             (?=[bru]?["'`][^"'`])
           | [ \t]{{0,40}}+ )
    (?: (?: (?P<list>\[\s{{0,40}})
          | (?P<wrapper>\[\]byte|Secret\w{{0,6}}|Some|String::from|Buffer\.from)\((?:{LINE_BREAK}|\s{{0,40}})
          | \{{(?="[^"\n]{{1,400}}"\}}) )?  # an attribute in JSX
        (?P<prefix>[brufNL@]?) (?P<quote>"{{3}}|["'`]) )?
"""
_ONLY_MARGIN = rf"""(?x){MARGIN}["']?"""
_OPEN_MAPPING = r"""\{ ?(?:[^{}]*, ?)?["']$"""
_CALL_ON_LINE_ABOVE = rf"""(?x)\w\( {LINE_BREAK} ["']$"""
# What follows a wrapped string that is a key, a condition or a tuple's item, and so no value.
_AFTER_KEY_OR_CONDITION = r"""["'`](?:[ ]?[:=]|[ ](?:!=|in[ ]|not[ ])|\.join\()"""
_AFTER_ITEM = ('",', "',")
_AMBIGUOUS_PASSWORDS = ("pw", "pwd", "pass")
_PIECES_TO_JUDGE = 8
_STEPS_FOR_AN_ITEM = 15
_LAST_WORD_OF_HEADER = r"""[a-z][a-z.-]{0,64}(?=["'\r\n]|$)"""
_SIGNED_PARAMETERS = r"""(?:[\w-]{1,20} )?\w{1,20}=(?:"\w|[^\s=]{1,200},)"""
_REST_OF_HEADER = r"""(?:[^\r\n'"\\]|(?<==)"[^"\n]*")*"""
_YAML_BLOCK = r"[|>][+-]?\r?\n( +)"
_ELEMENT_TEXT = r"(?<=CDATA\[).{0,256}?(?=\]\]>)|[^<\]\n]{0,4096}+(?=</|\]\]>)"
_BRACED_FIELD = r"\{([^{}\n]{1,128})\}(?=;|[\"']|$)"  # as ODBC quotes a value
_CONSTANT_OR_VARIANT = r"[A-Z]+_[A-Z_]+|(?:[A-Z][a-z]+){2,}"
# What follows a quote that ends a string, as in input("Password: "), and does not begin one.
_AFTER_A_STRING = r"""(?x)
    [)\]},;]+ (?:\s|$|[.:]|["']\w*["']?[:,])                  # the end of a call, a list or an argument
  | \s* (?:[+%.|]\s|%\}|\+\w+\+|\.format\(|&&|\|\||$)         # an operator, or the end of the text
"""
_ONE_OF_SEVERAL_TARGETS = r"\s*(?:\w+, )+"  # user, password = ...
_END_OF_A_PHRASE = r"[A-Za-z] [a-z]+ $"  # "Enter your password": ...
_LABEL_OF_CHOICE = r"""["'], (?:_\()?["'][A-Z]"""  # ACCESS_TOKEN = "at", "Access token"
_SETTER_OR_GETTER = r"(?i)\b(?:put|set|add|append|get|fill)(?:Property|String|default)?\($"


class Assignment:
    """A secret name and its separator. `start` moves on to where the value begins."""

    def __init__(self, text: str, mention: Mention, certainty: int, separator: Match[str]) -> None:
        self.text, self.lead, self.name, self.certainty = text, mention.lead, mention.name, certainty
        self.form, self.sign = separator.lastgroup, (separator["sign"] or "").strip()
        if self.form == "field":  # as if the name stood where `value` does
            self.sign = separator["field"][-1]
        self.is_name_quoted = bool(separator["closed"])
        self.start = separator.end()
        self.read_until = mention.end
        """How far the text has been dealt with, apart from the secrets."""
        self._name_start = mention.end - len(mention.name)
        self._judged_until = self.start

    @property
    def judged(self) -> Span:
        """What `secrets` has read, apart from the rest of the last line."""
        if self.form == "comma" or self.name.lower() in _AMBIGUOUS_PASSWORDS:
            lead = self.lead  # A call or a user on the line above counts.
        elif self.is_name_quoted:
            lead = ""
        else:
            lead = self.lead.rpartition("\n")[2]
        return self._name_start - len(lead), max(self._judged_until, self.read_until)

    def secrets(self) -> list[Span]:
        """The secrets that the name is given."""
        if self.form == "element":
            is_element = self.lead.endswith(("<", ":", 'name="', 'key="', "name>", "key>"))
            if not is_element or self._is_type_argument() or not self._is_no_label():
                return []
            return self._read(_ELEMENT_TEXT, reach=4200)
        if self.form == "part":
            return self._read(r"[^\r\n]*") if self.lead.endswith('name="') else []
        opening = compiled(_OPENING).match(self.text, self.start)
        assert opening  # every part of the pattern is optional
        self.start = self._judged_until = opening.end()
        if opening["wrapped"] and not self._may_be_wrapped(opening):
            return []
        if opening["quote"] and self._is_variable_for_password():
            self.certainty = ALWAYS
        self.certainty = min(self.certainty, self._ceiling(opening))
        if not self.certainty:
            return []
        lower = self.name.lower()
        if lower.endswith(("cookie", "cookies")):
            spans, end = secret_cookies(self.text, self.start)
            if end > self.start:
                self.read_until = end
                return spans
        if scheme := compiled(SCHEME).match(self.text, self.start):
            self.start = scheme.end()
            if self.certainty >= UNLESS_PLAIN and self._is_word_after_scheme():
                return self._read(r"[\w.-]+")
        if self.text.startswith(REDACTED, self.start):
            self.read_until = self.start
            return []
        if opening["quote"]:
            return self._quoted(opening)
        if lower.endswith("authorization") and compiled(_SIGNED_PARAMETERS).match(self.text, self.start):
            self.certainty = ALWAYS
            return self._read(_REST_OF_HEADER)
        return self._unquoted(is_spaced=bool(opening["gap"]))

    def _may_be_wrapped(self, opening: Match[str]) -> bool:
        """Whether a string after a bracket or on the next line can be this name's value."""
        if self.form == "comma":
            return self._is_wrapped_lookup()
        if self.sign == ":":  # Not the end of `if password:` or of a `case`.
            line = self.lead.rpartition("\n")[2]
            is_key = self.is_name_quoted and compiled(_OPEN_MAPPING).search(line)
            return bool(is_key or compiled(_ONLY_MARGIN).fullmatch(line))
        return self.form in ("sign", "typed", "field") and bool(opening["quote"])

    def _is_wrapped_lookup(self) -> bool:
        """Whether it is a variable's name on the line after `getenv(`, which its default follows."""
        return self.name.isupper() and bool(compiled(_CALL_ON_LINE_ABOVE).search(self.lead))

    def _is_variable_for_password(self) -> bool:
        """`pwd` and `pass` have other meanings in data, but hardly as variables or beside a user."""
        is_given = self.sign == "=" or self.form == "typed" or (self.sign == ":" and "user" in self.lead)
        return self.name.lower() in _AMBIGUOUS_PASSWORDS and is_given

    def _is_word_after_scheme(self) -> bool:
        """Whether a header ends in a plain word. After `Bearer`, even that is a credential."""
        word = compiled(_LAST_WORD_OF_HEADER).match(self.text, self.start)
        if not word or is_word_about_header(word[0]):
            return False
        self.certainty = ALWAYS
        return True

    def _is_type_argument(self) -> bool:
        """Whether the angle brackets are those of `Supplier<PrivateKey>`."""
        return self.name[0].isupper() and self.lead.endswith("<") and self.lead[-2:-1].isalpha()

    def _is_no_label(self) -> bool:
        """Rules out a translation, as in <string name="password">Your password</string>."""
        content = compiled(_ELEMENT_TEXT).match(self.text, self.start)
        return bool(content and not is_quoted_code(content[0], self.name, prefix=""))

    def _ceiling(self, opening: Match[str]) -> int:
        """How sure the form of the assignment lets us be, whatever the name."""
        if self.form == "comma":
            return self._ceiling_of_pair() if opening["quote"] else 0
        if self.form == "comparison" or (self.form == "space" and "#define" in self.lead[-9:]):
            return UNLESS_PLAIN
        line = self.lead.rpartition("\n")[2]
        if self.sign == "=" and opening["gap"] and compiled(_ONE_OF_SEVERAL_TARGETS).fullmatch(line):
            return 0
        if self.is_name_quoted and line.endswith(" ") and compiled(_END_OF_A_PHRASE).search(line):
            return UNLESS_PLAIN
        if self.sign == "=>" and self._is_constant():  # a table that translates constants
            return UNLESS_PLAIN
        if self.sign == "=>" and self.name == "passwords" and not opening["list"]:
            return UNLESS_PLAIN  # one word is not several passwords, but says where they are kept
        if self.sign == ":" and opening["quote"] == "`" and self.is_name_quoted:
            return UNLESS_PLAIN  # Markdown
        if self.sign == ":" and self.form == "sign":
            is_segment = not (opening["gap"] or self.is_name_quoted) and self.lead.endswith((":", "/", "[["))
            is_branch = self.is_name_quoted and self.lead[:-1].endswith("? ")
            if is_segment or is_branch:  # of an ARN or a URL; of a conditional expression
                return 0
        return ALWAYS

    def _is_constant(self) -> bool:
        return not self.is_name_quoted and bool(compiled(_CONSTANT_OR_VARIANT).fullmatch(self.name))

    def _ceiling_of_pair(self) -> int:
        """Two strings may be a name and its value, or only two names in a list."""
        if self.name.startswith("-") or self._is_wrapped_lookup():
            return ALWAYS
        before = self.lead.rstrip("\"'b ")
        if not before.endswith(("(", "[")):
            return IF_GENERATED
        is_item = compiled(r"[\[,] ?\($").search(before)
        if is_password(self.name) and (is_item or compiled(_SETTER_OR_GETTER).search(before)):
            return ALWAYS
        is_variable_with_default = self.name.isupper() and compiled(r"\w\($").search(before)
        return ALWAYS if is_variable_with_default else UNLESS_PLAIN

    def _read(self, pattern: str, reach: int = WINDOW) -> list[Span]:
        """The value that `pattern` matches, if it is a secret."""
        # Only a secret is read to its end. Reading every value so would be quadratic when values nest.
        head = compiled(pattern).match(self.text, self.start, self.start + reach)
        if not head:
            return []
        self._judged_until = head.end()
        if not is_secret(head[0], self.certainty):
            return []
        return [(self.start, end_of_run(pattern, self.text, self.start))]

    def _quoted(self, opening: Match[str]) -> list[Span]:
        quote = opening["quote"]
        if self._ends_a_string(quote) and not (opening["wrapped"] and self.text[self.start] not in " ,)"):
            return []
        spans = self._pieces(opening)
        if not spans:
            return []
        if opening["list"] and self.text.startswith(" =>", spans[0][1] + 1):  # the first key of a PHP array
            return []
        value = self._joined(spans)
        is_choice = self.sign == "=" and compiled(_LABEL_OF_CHOICE).match(self.text, spans[0][1])
        if is_choice and opening["gap"] and value.isalpha():
            return []
        if is_quoted_code(value, self.name, opening["prefix"]) or (self.form == "comma" and is_name(value)):
            return []
        # The items of a list follow, or the new value after the old, as Terraform shows a change.
        to_next = rf"{quote},\s*[bu]?{quote}" if opening["list"] else '" -> "'
        while gap := compiled(to_next).match(self.text, spans[-1][1]):
            self.start = gap.end()
            spend(_STEPS_FOR_AN_ITEM, self.start)
            if not (item := self._read(QUOTED[quote])):
                break
            spans += item
        return spans

    def _pieces(self, opening: Match[str]) -> list[Span]:
        """The string and those that are joined to it, if together they are a secret."""
        pattern = QUOTED[opening["quote"]]
        # Only a secret is read to its end.
        whole = self._read(pattern)
        if opening["list"] or len(opening["quote"]) > 1:
            return whole
        if whole and not opening["wrapped"] and not may_be_joined(self.text, whole[0]):
            return whole
        head = self.text[self.start : self._judged_until]
        pieces = whole or [(self.start, self._judged_until)]
        is_bracketed = bool(opening["bracket"] or opening["wrapper"])
        later = later_pieces(self.text, pieces[0], is_bracketed=is_bracketed)
        pieces += islice(later, _PIECES_TO_JUDGE)
        self._judged_until = pieces[-1][1]
        if not is_secret(self._joined(pieces), self.certainty):
            # A first piece that is surely a secret stays one, whatever is joined to it.
            return pieces[:1] if is_secret(head, min(self.certainty, IF_GENERATED)) else []
        pieces += later
        end = self._judged_until = pieces[-1][1]
        if opening["wrapped"] and compiled(_AFTER_KEY_OR_CONDITION).match(self.text, end):
            return []
        if opening["bracket"] and self.text.startswith(_AFTER_ITEM, end):
            return []
        return pieces

    def _joined(self, pieces: list[Span]) -> str:
        return "".join([self.text[start : min(end, start + WINDOW)] for start, end in pieces])[:WINDOW]

    def _ends_a_string(self, quote: str) -> bool:
        """Whether the name is inside a string that this quote ends, as in "password=" + password."""
        if self.is_name_quoted:
            return False
        is_inside_string = self.lead.rpartition("\n")[2].count(quote) % 2 == 1
        if is_inside_string and not self.text[self.start : self.start + 1].isalnum():
            return True
        return bool(compiled(_AFTER_A_STRING).match(self.text, self.start))

    def _unquoted(self, *, is_spaced: bool) -> list[Span]:
        text, start = self.text, self.start
        if block := compiled(_YAML_BLOCK).match(text, start):
            self.start = block.end()
            indent = min(len(block[1]), 40)
            return self._read(rf"[^\r\n]*(?:\r?\n {{{indent}}}[^\r\n]*)*")
        if self.lead.endswith(";") and (braced := compiled(_BRACED_FIELD).match(text, start)):
            return [braced.span()] if password_likeness(braced[1]) else []
        character = BARE_IN_URL if self.lead.endswith(("?", "&")) else BARE
        match = _beginning_of_run(character).match(text, start)
        if not match:
            return []
        value = without_punctuation(match[0])
        if not is_secret(value, self.certainty) or is_path(value) or value.startswith(REDACTED):
            return []
        end = start + len(value)
        setting = Setting(
            before="" if self.form == "field" else self.lead.rpartition("\n")[2],
            name=self.name,
            is_name_quoted=self.is_name_quoted,
            sign=self.sign,
            is_spaced=is_spaced,
            value=value,
            after=text[end : end + 120].partition("\n")[0].rstrip(),
        )
        if not is_literal(setting):
            return []
        if len(match[0]) == WINDOW:
            return self._read(f"{character}+")
        return [(start, end + rest_of_passphrase(setting))]


@cache
def _beginning_of_run(character: str) -> Pattern[str]:
    return compiled(f"{character}{{1,{WINDOW}}}+")
