"""The logs tools on 1 GB files, beside `grep -ciF`."""

import json
import random
import subprocess
from datetime import datetime, timedelta
from functools import partial

from manydoor import App
from tests.benchmarks.harness import BIN, Row, command, medians, timed

MEGABYTES = 1024
WORDS = ["order", "user", "payment", "created", "updated", "request", "cache", "miss", "checkout", "size"]
RARE = ["deadlock", "zebra-QUUX", "Connection refused", "/api/orders/77123", "Zahlung überfällig"]
TRACE = '\nTraceback (most recent call last):\n  File "/srv/shop/{}.py", line 7, in pay\n    x()\nKeyError: 1'
PINO_LEVELS = {"INFO": 30, "WARNING": 40, "ERROR": 50}
# A child's peak memory starts from its parent's, so a small parent must start it.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], capture_output=True, check=True);"
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)


def text_entry(time, level, logger, message):
    return f"{time} {level} {logger}: {message}\n"


def json_entry(time, level, logger, message):
    return json.dumps({"time": time, "level": level, "logger": logger, "message": message}) + "\n"


def lettered_entry(time, level, logger, message):
    return f"{time} 1702 2395 {level[0]} {logger}: {message}\n"


def numbered_entry(time, level, logger, message):
    return json.dumps({"level": PINO_LEVELS[level], "time": time, "name": logger, "msg": message}) + "\n"


def docker_entry(time, *parts):
    lines = text_entry(time, *parts).splitlines(keepends=True)
    wrapped = ({"log": line, "stream": "stderr", "time": time} for line in lines)
    return "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in wrapped)


def cri_entry(time, *parts):
    return "".join(f"{time} stderr F {line}\n" for line in text_entry(time, *parts).splitlines())


# How each kind of log writes an entry, and how many entries make about a megabyte.
KINDS = {
    "text": (text_entry, 9000),
    "JSON": (json_entry, 6000),
    "text with letters for levels": (lettered_entry, 8500),
    "JSON with numbers for levels": (numbered_entry, 6400),
    "Docker's json-file": (docker_entry, 5600),
    "CRI": (cri_entry, 7000),
}


def write_log(folder, megabytes, kind):
    """Each megabyte covers ten minutes and holds five errors. Each rare term occurs once, at the start."""
    rng = random.Random(5)
    write_entry, count = KINDS[kind]

    def entry(second, *parts):
        return write_entry(f"@@@{second // 60}:{second % 60:02}.000Z", *parts)

    template = ""
    for n in range(count):
        word, failed = rng.choice(WORDS), n % (count // 5) == 0
        message = f'{" ".join(rng.choices(WORDS, k=6))} "/api/{word}s/{rng.randrange(9999)}" é'
        message += f" {rng.getrandbits(32):x}{TRACE.format(word) if failed else ''}"
        template += entry(n * 600 // count, "ERROR" if failed else "INFO", f"shop.{word}", message)
    folder.mkdir()
    with (folder / "app.log").open("w", encoding="utf-8") as log:
        for n in range(megabytes):
            rare = "".join(entry(0, "WARNING", "rare", term) for term in RARE) if n == 0 else ""
            minutes = f"{datetime(2024, 3, 1) + timedelta(minutes=10 * n):%Y-%m-%dT%H:%M}"
            log.write((rare + template).replace("@@@", minutes[:-1]))
    return folder / "app.log"


def call(app, tool, count, **arguments):
    return timed(
        partial(app.call, tool, arguments),
        lambda reply: reply.get("total", len(reply.get("entries", ()))) == count,
    )


def grep(term, log):
    # It finds nothing where JSON has escaped the term, and then exits with 1.
    return timed(
        partial(subprocess.run, ["grep", "-ciF", term, log], capture_output=True), lambda d: d.stdout
    )


def run(work):
    for kind in KINDS:
        log = write_log(work / kind, MEGABYTES, kind)
        small = write_log(work / f"{kind}-small", 1, kind)
        shell = [BIN / "manydoor", "--project", log.parent, "tools", "call", "logs_search", "--term"]
        with App(project=log.parent) as app, App(project=small.parent) as small_app:
            for term in RARE if kind in ("text", "JSON") else RARE[:1]:
                contenders = {"call": call(app, "logs_search", 1, term=term.lower()), "grep": grep(term, log)}
                took = medians(contenders | {"shell": command([*shell, term], term)}, rounds=3)
                for way in ("call", "shell"):
                    yield Row(
                        f"{term!r} in 1 GB of {kind}, {way}", took[way], "grep", took["grep"], "ms", 1 / 3
                    )
            filters = {
                "logs_search by level": call(app, "logs_search", 0, level="critical"),
                "logs_search by logger": call(app, "logs_search", len(RARE), logger="rare"),
                "logs_search by time": call(app, "logs_search", 20, until="2024-03-02"),
                "logs_summary": call(app, "logs_summary", 5 * MEGABYTES),
            }
            took = medians(filters | {"grep": grep("critical", log)}, rounds=1, warm=False)
            for name in filters:
                yield Row(f"{name} in 1 GB of {kind}", took[name], "grep", took["grep"], "ms")
            took = medians({"large": call(app, "logs_tail", 20), "small": call(small_app, "logs_tail", 20)})
            yield Row(f"logs_tail of 1 GB of {kind}", took["large"], "1 MB", took["small"], "ms")
        peak = float(subprocess.check_output([BIN / "python", "-c", PEAK, *shell, RARE[0]]))
        yield Row(f"Peak memory, searching 1 GB of {kind}", peak, "the limit", 100, "MB", 1)
        log.unlink()
