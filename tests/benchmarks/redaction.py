"""Redaction of varied texts at 1.2 and 12 MB, in CPU time, with and without `ahocorasick_rs`."""

import sys
import time
from unittest.mock import patch

from manydoor import Redactor
from tests.benchmarks.harness import Row
from tests.benchmarks.redaction_texts import LINES, lines, listed_lines, rows

USUAL, LARGE = 1_200_000, 12_000_000


def seconds(value):
    redactor = Redactor()
    redactor.data(value[:3000])  # loads the rules
    started = time.thread_time()
    redactor.data(value)
    return time.thread_time() - started


def run(work):
    kinds = {name: (lambda size, line=line: lines(line, size)) for name, line in LINES.items()}
    for name, make in (kinds | {"rows of dicts": rows, "a list of log lines": listed_lines}).items():
        value = make(USUAL)
        usual = USUAL / 1e6 / seconds(value)
        with patch.dict(sys.modules, ahocorasick_rs=None):
            portable = USUAL / 1e6 / seconds(value)
        yield Row(f"Redacting 1.2 MB of {name}", usual, "no accelerator", portable, "MB/s")
        yield Row(f"Redacting 12 MB of {name}", LARGE / 1e6 / seconds(make(LARGE)), "1.2 MB", usual, "MB/s")
    usual, large = (seconds("a:b@tcp(" * (size // 8)) * 1000 for size in (USUAL, LARGE))
    yield Row("Refusing 12 MB that is too costly to redact", large, "1.2 MB", usual, "ms")
