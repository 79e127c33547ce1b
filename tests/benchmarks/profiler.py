"""What recording costs beside sentry-sdk's tracing, how true its samples are, and `profiler_list`."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from manydoor import App
from tests.benchmarks.harness import Row, medians, timed
from tests.plugins.webapps.servers import BOOKS, make_project

WORKER = Path(__file__).with_name("profiler_worker.py")
# Many short rounds, so that a burst of other work on the machine meets every contender.
ROUNDS = 41


class Worker:
    """The Django shop with one recorder, or with none."""

    def __init__(self, stack, contender, root):
        self.contender, self.root, self.recorded = contender, make_project("django", root), 0
        command = [sys.executable, "-P", WORKER, contender]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = stack.enter_context(subprocess.Popen(command, cwd=root, text=True, **pipes))

    def request(self, path, times, queries):
        """Return the CPU milliseconds of one request, having checked that its queries were recorded."""
        print(path, times, file=self.process.stdin, flush=True)
        seconds, recorded = self.process.stdout.readline().split()
        self.recorded += 0 if self.contender == "bare" else times * queries
        assert int(recorded) == self.recorded, f"{self.contender} has {recorded} of {self.recorded} queries"
        return float(seconds) * 1000 / times


def true_shares(root):
    """Yield how far the sampled share of computing is from the measured one, beside a plain sampler's."""
    root.mkdir()
    (root / "manydoor.toml").touch()
    script = shutil.copy(Path(__file__).with_name("profiler_mixes.py"), root)
    done = subprocess.run([sys.executable, script], cwd=root, capture_output=True, check=True)
    for mix, (ours, plain) in json.loads(done.stdout).items():
        # Less than a tenth of a point is noise, and would make the ratio meaningless.
        ours, plain = max(ours, 0.1), max(plain, 0.1)
        yield Row(f"Error in the share of {mix}", ours, "a plain sampler", plain, "points")


def run(work):
    with ExitStack() as stack:
        workers = [Worker(stack, name, work / name) for name in ("bare", "sentry", "manydoor")]
        for path, times, queries in (
            ("/count/1", 80, 1),
            ("/books", 25, BOOKS + 1),
            ("/count/100", 3, 100),
        ):
            batch = (path, times, queries)
            ms = medians(
                {worker.contender: partial(worker.request, *batch) for worker in workers}, rounds=ROUNDS
            )
            yield Row(
                f"CPU that recording adds to a {queries}-query Django request",
                ms["manydoor"] - ms["bare"],
                "sentry-sdk tracing with query sources",
                ms["sentry"] - ms["bare"],
                "ms",
                target=2,
            )

        bare, _, recorded = workers
        for what, path, queries in (
            ("computes", "/compute", 0),
            ("loads 300 models in each of 100 queries", "/rows/100", 100),
            ("reads 300 rows, one by one, in each of 100 raw queries", "/raw-rows/100", 100),
            ("has an N+1 of 400 queries", "/authors/40", 40 * (BOOKS + 1)),
            ("makes 1,000 trivial queries", "/count/1000", 1000),
        ):
            batch = (path, 1, queries)
            ms = medians({worker: partial(worker.request, *batch) for worker in (bare, recorded)}, ROUNDS)
            yield Row(
                f"CPU of a recorded request that {what}",
                ms[recorded],
                "the same, not recorded",
                ms[bare],
                "ms",
                0.95,
            )
        yield from true_shares(work / "shares")

        apps = {}
        for size in (1_000, 10_000):
            worker = Worker(stack, "manydoor", work / str(size))
            worker.request("/books", 1, BOOKS + 1)
            worker.request("/count/1", size - 1, 1)
            apps[size] = stack.enter_context(App(project=worker.root))
        for what, arguments, found in (("the latest 20", {}, 20), ("one by URL", {"url": "/books"}, 1)):
            ms = medians(
                {
                    size: timed(
                        lambda app=app, arguments=arguments: app.call("profiler_list", arguments),
                        lambda reply, found=found: len(reply["profiles"]) == found,
                    )
                    for size, app in apps.items()
                },
                rounds=21,
            )
            # A ratio of 0.1 would be linear growth.
            yield Row(
                f"`profiler_list`, {what} of 10,000", ms[10_000], "the same of 1,000", ms[1_000], "ms", 0.1
            )
