import signal
import sys

import pytest

from tests.plugins.profiler.recorded import (
    by_name,
    environment,
    guilty_code,
    profiles,
    python,
    states,
    stored_bytes,
    write,
)
from tests.plugins.profiler.running import started


@pytest.mark.parametrize(
    ("words", "name", "state"),
    [
        (["tool.py", "private"], "tool.py", "ok"),
        (["-Bmtool", "private"], "python -m tool", "ok"),
        (["-c", "raise SystemExit(0)"], "python -c", "ok"),
    ],
)
def test_a_command_is_named_without_its_arguments(project, words, name, state):
    write(project, tool="import sys\ntry:\n    sys.exit(1)\nexcept SystemExit as exit:\n    exit.code += 1")
    python(project, *words)
    assert states(project) == [(name, state)]


@pytest.mark.parametrize(
    ("ending", "status"),
    [("sys.exit(2)", 2), ("raise SystemExit(3)", 3), ("exit('no')", 1), ("os._exit(4)", 4)],
)
def test_each_way_to_exit_with_an_error_fails_the_command(project, ending, status):
    assert python(project, "-c", f"import os, sys; {ending}").returncode == status
    (profile,) = profiles(project)
    assert (profile["state"], profile["parts"]["command"]["exit_status"]) == ("failed", status)


def test_a_click_command_has_its_name_and_its_error_without_the_value(project):
    write(
        project,
        tool="""
        import sys, click
        sys.excepthook = lambda *_: None
        cli = click.Group()
        @cli.command()
        @click.option("--pin")
        def unlock(pin):
            int(pin)
        cli()
        """,
    )
    assert python(project, "tool.py", "unlock", "--pin", "opensesame").returncode == 1
    assert guilty_code(by_name(project, "command")["tool.py unlock"]) == "int(pin)"
    assert b"opensesame" not in stored_bytes(project)


WAITS = {
    "in Python": "time.sleep(60)",
    # SQLite does not return to Python for a signal.
    "in C": "db.execute('WITH n(i) AS (SELECT say() UNION ALL SELECT 1 FROM n) SELECT max(i) FROM n')",
}


@pytest.mark.parametrize("where", WAITS)
def test_sigterm_saves_the_profile_and_still_ends_the_process(project, where):
    write(
        project,
        tool=f"""
        import signal, sqlite3, time
        say = lambda: print(signal.getsignal(signal.SIGTERM) is signal.SIG_DFL, flush=True)
        db = sqlite3.connect(":memory:")
        db.create_function("say", 0, say)
        {"say()" if where == "in Python" else ""}
        {WAITS[where]}
        """,
    )
    with started(project, sys.executable, "tool.py", env=environment(project)) as process:
        assert process.stdout.readline() == "True\n"
        process.terminate()
        assert process.wait(30) == -signal.SIGTERM
    (profile,) = profiles(project)
    assert profile["parts"]["command"]["signal"] == "SIGTERM"


@pytest.mark.parametrize("method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_each_multiprocessing_child_is_a_command(project, method):
    write(
        project,
        tool=f"""
        import multiprocessing
        def crunch():
            1 / 0
        if __name__ == "__main__":
            context = multiprocessing.get_context("{method}")
            child = context.Process(target=crunch)
            child.start()
            child.join()
            with context.Pool(1) as pool:
                pool.map(abs, [1])
        """,
    )
    python(project, "tool.py")
    children = [("tool.py (child: crunch)", "failed"), ("tool.py (child: worker)", "ok")]
    assert states(project) == [("tool.py", "ok"), *children]


def test_blocks_nest_and_count_each_query_once(project):
    write(
        project,
        tool="""
        import asyncio, sqlite3
        from manydoor_profiler import record
        db = sqlite3.connect(":memory:")

        @record("task")
        async def task(queries):
            for _ in range(queries):
                await asyncio.sleep(0)
                db.execute("SELECT 1")

        @record("broken")
        def broken():
            raise KeyError

        async def later():
            db.execute("SELECT 2")

        async def main():
            async with record("outer") as block:
                await asyncio.gather(task(1), task(2))
                with record("ended"):
                    outliving = asyncio.create_task(later())
                await outliving
            print(block.id)

        asyncio.run(main())
        broken()
        """,
    )
    id = python(project, "tool.py").stdout.strip()
    found = profiles(project)
    own = [(row["url"], row["parts"].get("sql", {}).get("count", 0), row["queries"]) for row in found]
    tasks = [("task", 1, 1), ("task", 2, 2)]
    assert own == [("tool.py", 0, 4), ("outer", 1, 4), *tasks, ("ended", 0, 0), ("broken", 0, 0)]
    assert found[1]["id"] == found[2]["parts"]["request"]["within"] == id
    assert found[-1]["exception"] == "KeyError"


def test_a_traceback_is_stored_without_strings_that_are_named_like_secrets(project):
    tool = r"""
        def sign(user):
            pepper = (
                "canary one" + user
            )

        DIGIT = "\d"
        sign(len(dict(salt="canary two", kind="shown")))
    """
    write(project, tool=tool)
    done = python(project, "-Walways", "tool.py")
    assert done.stderr.count("invalid escape sequence") == 1  # Python's own, and none of the recorder's.
    (profile,) = profiles(project)
    assert [frame["code"] for frame in profile["parts"]["exception"]["frames"] if frame.get("app")] == [
        'sign(len(dict(salt="[redacted]", kind="shown")))',
        '"[redacted]" + user',
    ]
    assert b"canary" not in stored_bytes(project)
