"""Tells whether a name in a text is given a value, and in which form."""

import re
from re import Match

from manydoor._redaction.mentions import Mention
from manydoor._redaction.names import is_password
from manydoor._redaction.spans import compiled

# What can stand between a name and its value. The group's name is the form of the assignment.
_SEPARATOR = r"""(?x) (?P<closed>["'`])? \]? (?:
    # name="password" value="x", and the same in JSON, in YAML and in pydantic's errors
    (?P<field> (?:,\s{0,40}"[tT]ype":[ ]?"\w{1,20}")? (?:,?\s{1,40}|,)
               ["']?(?:[vV]alue|content|default)["']?[ ]?[:=]
             | \n[ ][ ].{1,200}?input_value= )
    # password: str = "x"
  | (?P<typed> (?::[ ][&A-Za-z][\w.\[\]|'? ]{1,40}|[ ](?:As[ ]S|s)tring|\[\d*)\]?[ ]=
              (?=[ ]?(?:b?["']|\(|\\?\r?\n)) )
  | (?P<comparison> [ ]?(?:[=!]==?|\|\||\?\?)(?=[ ]?["']) )
  | (?P<sign> [ \t]{0,40}+ (?:=>|:=|(?:\|\||\?)?=(?!=)|:-(?=\w)|:(?!:)|\uff1a|\)=\(|<-(?=[ ]")) )
    # <password>x</password>, and <key>password</key><string>x</string>
  | (?P<element> (?: </[a-z-]{0,8}(?:name|key)>\s{0,40}<[a-z-]{0,8}(?:value|string)
                   | (?:[ ]\w{1,20}="[^"]{0,160}"){0,3} )
                 >(?:\s{0,40}<[vV]alue>)?(?:<!\[CDATA\[)? )
    # The body of a part of a form
  | (?P<part> (?<=")(?:\r?\n){2} )
    # A test that types into a field: find("password").send_keys("x")
  | (?P<typing> (?<=["'\]]) ["']?\)\.(?:send_keys|sendKeys|fill|type)\((?=["']) )
  | (?P<comma> (?<=["']), )
  | (?P<space> [ ] )
)"""
# These match from a name's second character.
_NO_VALUE = r"""(?x)
    (?<=[ ][a-z]) [a-z]{1,96}+ [ ] (?!string|id\b|key\b) [a-z]  # a small word, and the sentence goes on
  | [\w.-]{1,96}+ (?:
        =[ ] [\w.-]{1,96}+=[ ]                             # an empty field, and then another
      | [(;]\W | \([\w$&*]{1,256}+[.,)] | \)[;,.] | :: | ->         # a call, an argument or a member
      | (?:[ ]=|:)[ ] (?:[a-z_]{1,256}+\.){0,3}[A-Za-z_]{1,256}+\([\w)]  # the result of a call
    )
"""
_EMPTY_FIELDS = r"(?:[A-Za-z_]{1,12}+=[ ]){1,1000}(?=(?:[A-Za-z_]{1,12}+=[ ]){64})"
_IN_A_SENTENCE = r"""(?x)
    # Not the line's first word, and no announcement or second word of a name follows.
    (?<=[ "][A-Za-z]) [a-z_]{1,96}+
    (?= [ ] (?! string | (?:id|key|is|was|has)\b ) [a-z]++ [ ",.] (?! [^\n]{0,104}+ (?<=[:\r ]) \n ) )
  | [\w.-]{1,96}+ (?=
        # The last word of a string in JSON, when the next key is not that of a value.
        " (?: \} | ,[ ]?" (?! [vV]alue | content | default | [tT]ype ) \w{1,32}+": )
        # A logger's name and line.
      | :\d{1,5} \] [ ] )
"""
name_in_a_sentence = re.compile(_IN_A_SENTENCE).match
"""Matches the rest of a name that is a word of prose, which is given no value and announces none."""
_SOURCE_FILE = r".+\.(?:pyi?|[cm]?[jt]sx?|go|rs|rb|java|kt|php|cs|c|h|cpp|swift|vue)"
_POSITION = r":\d{1,7}(?::\d{1,4})?(?=:)"
_USER_IN_A_USAGE = r"\w (?:my)?user(?:name)? $"  # run host user password "command"
_ONLY_WORD = r"[a-z][\w-]{3,64};?\r?(?:\n|$)"


def may_be_assigned(text: str, position: int) -> bool:
    """Whether the name at `position` can have a value or head a column. A cheap test that prose fails."""
    return not compiled(_NO_VALUE).match(text, position)


def end_of_empty_fields(text: str, position: int) -> int:
    """How far a run of fields with no value reaches, without those that are near whatever follows it."""
    run = compiled(_EMPTY_FIELDS).match(text, position)
    return run.end() if run else position


def separator_after(text: str, mention: Mention) -> Match[str] | None:
    """What stands between a name and its value, if it has one. The match's last group names the form."""
    name_end = mention.end
    if "." in mention.name and text.startswith(":", name_end):  # It may be a file, in grep's output.
        if compiled(_SOURCE_FILE).fullmatch(mention.name):
            return None
        if position := compiled(_POSITION).match(text, name_end):
            name_end = position.end()
    separator: Match[str] | None = compiled(_SEPARATOR).match(text, name_end)
    if (
        separator
        and separator.lastgroup == "space"
        and not _takes_value_after_space(text, mention, separator)
    ):
        return None
    return separator


def _takes_value_after_space(text: str, mention: Mention, separator: Match[str]) -> bool:
    """Whether it is a flag, `password 'x'` or `ENV DB_PASSWORD x`. Otherwise it is part of a sentence."""
    name = mention.name
    if separator["closed"] or name.startswith("-"):
        return not separator["closed"]
    if text.startswith(("'", '"'), separator.end()):
        if compiled(_USER_IN_A_USAGE).search(mention.lead):
            return False
        return is_password(name) and (name.isupper() or name.lower().endswith("password"))
    is_variable = name.isupper() and "_" in name and is_password(name)
    return is_variable and bool(compiled(_ONLY_WORD).match(text, separator.end()))
