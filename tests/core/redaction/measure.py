"""Counts the real files that the default redactor changes, and shows each change for a person to judge.

    python tests/core/redaction/measure.py [--show] FOLDER...

It uses only the public API, so another release's Python measures that release. Identical files count once.
Files in test folders are counted apart, since they are full of passwords that were made up to look real.
"""

import argparse
import re
import time
from collections import Counter
from pathlib import Path

from manydoor import Redactor

LARGEST_FILE = 1_000_000
SOURCE = {
    "Python": ".py",
    "JavaScript": ".js .mjs .cjs",
    "TypeScript": ".ts .tsx",
    "Go": ".go",
    "Rust": ".rs",
    "Java": ".java",
    "PHP": ".php",
    "Ruby": ".rb",
    "C": ".c .h",
}
OTHER = {"documents": ".md .rst", "data": ".json .csv .sql", "lock files": ".lock .sum", "logs": ".log"}
KINDS = {suffix: kind for kind, suffixes in (SOURCE | OTHER).items() for suffix in suffixes.split()}
TEST_PATH = re.compile(r"(?:^|[/_.-])(?:tests?|specs?|testdata|fixtures?)[/_.]")


def texts(folders):
    """Each distinct text file as (kind, path, text)."""
    seen = {hash("")}
    for folder in folders:
        for path in sorted(folder.rglob("*")):
            if path.suffix not in KINDS or not path.is_file() or path.stat().st_size > LARGEST_FILE:
                continue
            text = path.read_text(encoding="utf-8", errors="replace")
            if hash(text) not in seen:
                seen.add(hash(text))
                is_test = TEST_PATH.search(path.relative_to(folder).as_posix())
                kind = "lock files" if path.name == "package-lock.json" else KINDS[path.suffix]
                yield "tests" if is_test else kind, path, text


def first_difference(line, clean):
    return next((index for index, (a, b) in enumerate(zip(line, clean, strict=False)) if a != b), 0)


def show(kind, path, text, clean):
    """Prints each line that was changed, with a mark where its first replacement begins."""
    kept = set(clean.splitlines())
    original = set(text.splitlines())
    lost = [line for line in text.splitlines() if line not in kept]
    new = [line for line in clean.splitlines() if line not in original]
    for line, clean_line in zip(lost, new, strict=False):
        at = first_difference(line, clean_line)
        print(f"{kind} {path}: {line[max(0, at - 70) : at].lstrip()}«{line[at : at + 70]}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--show", action="store_true", help="print every changed line")
    parser.add_argument("folders", nargs="+", type=Path)
    options = parser.parse_args()
    redactor, files, changed = Redactor(), Counter(), Counter()
    size = seconds = 0
    for kind, path, text in texts(options.folders):
        started = time.process_time()
        clean, count = redactor.text(text)
        seconds += time.process_time() - started
        size += len(text)
        for row in (kind, "all source") if kind in SOURCE else (kind,):
            files[row] += 1
            changed[row] += count > 0
        if count and options.show:
            show(kind, path, text, clean)
    for row in sorted(files):
        print(f"{row}: {changed[row]} of {files[row]} files changed")
    print(f"{size / 1e6:.0f} MB at {size / 1e6 / seconds:.1f} MB/s of CPU time")


if __name__ == "__main__":
    main()
