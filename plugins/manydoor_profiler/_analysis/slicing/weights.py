"""The numbers by which lines are ranked. They were fitted to bugs that were planted in real apps."""

# How much of a line's suspicion passes along each kind of link.

WITHIN_SHORT_STATEMENT = 0.9
WITHIN_LONG_STATEMENT = 0.45
#: From a use of a variable to where it was set, and back from there or from where a field was set.
TO_ASSIGNMENT = 0.85
TO_USE = 0.45
#: From a line to the `if` or the loop round it, and back.
TO_CONDITION = 0.7
TO_BRANCH = 0.6
#: From a `def` to the function's lines, by what they do, and back.
TO_RESULT = 0.85
TO_EFFECT = 0.85
TO_OTHER_LINE = 0.6
TO_DEF = 0.5
#: From a call to the function that was seen to run for it, and back.
TO_CALLEE = 0.9
TO_CALLER = 0.6
#: From a use of a parameter to the call.
TO_ARGUMENT = 0.7
#: From a name to the constant, the class, or the object such as an app or a logger, that it stands for.
TO_CONSTANT = 0.7
TO_CLASS = 0.7
TO_OBJECT = 0.4
#: From a name to whatever has the same name, such as a field that is set elsewhere.
TO_NAMESAKE = 0.85
#: From a query to the model of its table.
TO_MODEL = 0.6
#: From a class to its attributes and to the methods that ran, and back from those.
TO_ATTRIBUTE = 0.55
TO_METHOD = 0.7
TO_OWNER = 0.5
#: Between neighbouring lines of a template, and from one of plain text to the value that it labels.
TO_NEIGHBOUR = 0.65
FROM_LABEL = 0.85

# How much each kind of clue counts. A word counts for less the more common it is in the code.

WORD_OF_SYMPTOM = 1.0
WORD_OF_VERDICT = 1.6
WORD_SEARCHED_FOR = 0.8
WORD_OF_COMMAND = 0.3
FAILURE = 2.0
SLOWNESS = 1.1
WARNING = 1.0
ENTRY_POINT = 0.55
HAVING_RUN = 0.15
RUN_BY_FAILED_WORK = 0.5
UNCALLED = 1.5
WATCHED = 1.0
WRITE = 0.5
ONLY_IN_FAILED_TESTS = 3.2
ONLY_IN_SOME_REQUESTS = 1.0
LASTING_STATE = 0.5
MISSING_ATTRIBUTE = 2.0
MISSING_VARIABLE = 0.3

# How likely each sort of code is to be a cause, beside an ordinary function.

#: What ran only for an import, or to handle an exception.
INCIDENTAL = 0.6
TEST = 0.5
TEMPLATE = 0.8
DECLARATION = 0.7
SET_UP = 0.5
NOT_RUN = 0.3
#: The line that names a function or a class.
HEAD = 0.5
#: What each of a line's first two conditions, sums, filters or conversions adds.
PER_OPERATION = 0.2

# A passage of up to this many lines is shown whole. Of a longer one, the least suspect lines come later.

WHOLE_FUNCTION = 15
WHOLE_CLASS = 3
WHOLE_STATEMENT = 8
WHOLE_TEMPLATE = 2
#: The power by which their share falls with the length.
FALL_WITH_LENGTH = 0.8
#: The share of a line that lies far into a branch that was not taken.
ASIDE = 0.4
