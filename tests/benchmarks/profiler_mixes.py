"""Work of known mixes, sampled by the profiler and by a plain sampler. Run a copy of it in a project.

It prints, for each mix, by how many points each sampler misses the measured share of `compute`.
"""

import json
import re
import sqlite3
import statistics
import sys
import threading
import time
from contextlib import closing

from manydoor_profiler import current, record

clock = time.perf_counter
SECONDS = 0.6
BACKTRACKING = re.compile("(a+)+$")


def compute(seconds):
    end = clock() + seconds
    while clock() < end:
        pass


def query(seconds):
    recording = current()
    since = recording and recording.mark()
    time.sleep(seconds)
    if recording:
        recording.add("sql", "SELECT 1", since=since)


def sleep(seconds):
    time.sleep(seconds)


def hold_the_gil(letters):
    BACKTRACKING.match("a" * letters + "b")


#: The seconds of computing in each turn, and what is done between turns.
MIXES = {
    "computing for 90%, with short queries": (0.002, query, 0.00015),
    "computing for 10%, with short queries": (0.0002, query, 0.0018),
    "computing for 90%, with short sleeps": (0.002, sleep, 0.00015),
    # Called through a variable, so the sampler cannot tell that it waits.
    "computing for 90%, with short waits of no known name": (0.002, time.sleep, 0.00015),
    "computing for 50%, with long sleeps": (0.03, time.sleep, 0.03),
    "computing beside C calls that hold the GIL": (0.03, hold_the_gil, 19),
}


def work(seconds, other, amount):
    """Return the share of the time that `compute` really took."""
    began, computed = clock(), 0
    while clock() - began < SECONDS:
        before = clock()
        compute(seconds)
        computed += clock() - before
        other(amount)
    return computed / (clock() - began)


def our_error(mix):
    with record("mix") as recording:
        true_share = work(*mix)
    with closing(sqlite3.connect(".manydoor/profiler/profiles.db")) as db:
        ms, body = db.execute("SELECT ms, body FROM profiles WHERE id = ?", [recording.id]).fetchone()
    stacks = json.loads(body)["python"]["stacks"]
    return abs(sum(stack["ms"] for stack in stacks if stack.get("function") == "compute") / ms - true_share)


def plain_error(mix):
    """Count the innermost function every 2 ms, with no weights and no correction."""
    seen, done, thread = [], threading.Event(), threading.get_ident()

    def sample():
        while not done.wait(0.002):
            seen.append(sys._current_frames()[thread].f_code.co_name)

    sampler = threading.Thread(target=sample)
    sampler.start()
    true_share = work(*mix)
    done.set()
    sampler.join()
    return abs(seen.count("compute") / len(seen) - true_share)


if __name__ == "__main__":
    errors = {
        name: [100 * statistics.median(error(mix) for _ in range(3)) for error in (our_error, plain_error)]
        for name, mix in MIXES.items()
    }
    print(json.dumps(errors))
