"""Whether this is the warm process, and which variables differ between its commands."""

VOLATILE_VARIABLES = frozenset(
    {"_", "OLDPWD", "PWD", "SHLVL", "COLUMNS", "LINES", "MANYDOOR_WARM"}
    | {"COMP_WORDS", "COMP_CWORD", "_MANYDOOR_COMPLETE"}
    | {"TRACEPARENT", "TRACESTATE", "BAGGAGE"}
)
"""The variables that shells and tracers change between one command and the next."""

_is_warm = False


def is_warm_process() -> bool:
    """Whether this is the process of `manydoor up`, where work that is kept speeds up the next command."""
    return _is_warm


def become_warm() -> None:
    """Say that this process runs one shell command after another."""
    global _is_warm
    _is_warm = True
