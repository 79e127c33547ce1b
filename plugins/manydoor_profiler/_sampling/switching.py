"""Lets the sampler get the GIL promptly.

A thread that wants the GIL waits for Python's switch interval before it insists. With the usual 5 ms, code
that makes a system call every few milliseconds would only ever be seen in that call.
"""

import math
import sys

_SHORT = 0.00005

#: The app's own interval, while the short one is in force.
_usual: float | None = None


def shorten() -> None:
    """Put the short interval in force."""
    global _usual
    if _usual is None:
        _usual = sys.getswitchinterval()
        sys.setswitchinterval(min(_SHORT, _usual))


def restore() -> None:
    """Put the app's interval back, unless the app has chosen another meanwhile."""
    global _usual
    if _usual is not None:
        if math.isclose(sys.getswitchinterval(), _SHORT, rel_tol=0.05):
            # Python cuts the value down to whole microseconds, and it must not shrink with each round.
            sys.setswitchinterval(_usual + 1e-7)
        _usual = None
