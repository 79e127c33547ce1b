"""A command under `manydoor run` has the streams, terminal, signals and exit status that it would have."""

import fcntl
import os
import signal
import subprocess
import sys
import termios
from contextlib import contextmanager

import psutil
import pytest

from tests.plugins.profiler.running import RUN, logged, run, started
from tests.waiting import ends, eventually

# With -S the command is not recorded, which these tests do not need.
PYTHON = [sys.executable, "-S", "-u", "-c"]
COUNTS_SIGNALS = """
import signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])
print("ready")
while (number := signal.sigwait([signal.SIGINT, signal.SIGTERM, signal.SIGUSR2])) != signal.SIGUSR2:
    print(signal.Signals(number).name)
"""


def test_bytes_stdin_and_the_status_pass_through(project):
    data = bytes(range(256)) * 2000
    done = run(project, "sh", "-c", "cat; printf half >&2; exit 7", input=data, text=False)
    assert (done.returncode, done.stdout) == (7, data)
    assert done.stderr.startswith(b"half\nNothing was recorded.")


def test_the_status_outlives_a_profile_that_cannot_be_analysed(project):
    spoils_the_store = """
import sqlite3
with sqlite3.connect(".manydoor/profiler/profiles.db") as db:
    db.execute("UPDATE profiles SET body = '[1]'")
raise SystemExit(7)
"""
    script = '"$0" -c pass; "$0" -S -c "$1"'
    done = run(project, "sh", "-c", script, sys.executable, spoils_the_store)
    assert done.returncode == 7
    assert "What was recorded could not be analysed.\nTraceback" in done.stderr


def test_streams_that_share_a_file_keep_their_order(project):
    script = "for n in $(seq 200); do echo $n; echo $n >&2; done"
    both = {"capture_output": False, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    lines = run(project, "sh", "-c", script, **both).stdout.splitlines()
    assert lines[:400] == [str(number // 2 + 1) for number in range(400)]


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["no-such-program"], 127),
        (["./manydoor.toml"], 126),
        (["sh", "-c", "kill -TERM $$"], -signal.SIGTERM),
    ],
)
def test_it_ends_as_a_shell_would_see_the_command_end(project, command, status):
    assert run(project, *command).returncode == status


@pytest.mark.parametrize("words", [[], ["--wach", "x", "--", "true"], ["--watch", "--", "true"]])
def test_a_wrong_command_line_shows_the_usage(project, words):
    done = subprocess.run([*RUN, *words], cwd=project, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Usage: manydoor run" in done.stderr


def test_a_reader_that_leaves_breaks_the_commands_pipe(project):
    with started(project, *RUN, "--", "yes") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.wait(30) == -signal.SIGPIPE


def test_each_signal_arrives_once_whether_sent_to_the_process_or_its_group(project):
    with started(project, *RUN, "--", *PYTHON, COUNTS_SIGNALS) as process:
        assert process.stdout.readline() == "ready\n"
        for send, number in [(os.kill, signal.SIGTERM), (os.killpg, signal.SIGINT)]:
            send(process.pid, number)
            assert process.stdout.readline() == f"{number.name}\n"
        process.send_signal(signal.SIGUSR2)
        assert (process.stdout.read(), process.wait(30)) == ("", 0)


def test_a_daemon_neither_holds_the_run_up_nor_loses_its_output(project):
    os.mkfifo(project / "go")
    script = "(read line < go; echo late) & echo $!"
    with started(project, *RUN, "--", "sh", "-c", script) as process:
        daemon = process.stdout.readline()
        assert process.wait(30) == 0
        (project / "go").write_text("\n")
        assert process.stdout.read() == "late\n"
        ends(daemon)
    assert logged(project) == f"{daemon}late\n"


class Terminal:
    def __init__(self, keyboard):
        self.keyboard = keyboard
        self.screen = b""

    def type(self, keys):
        os.write(self.keyboard, keys)

    def expect(self, text):
        while text not in self.screen:
            self.screen += os.read(self.keyboard, 4096)
        _, _, self.screen = self.screen.partition(text)


@contextmanager
def in_terminal(project, *words):
    keyboard, device = os.openpty()
    termios.tcsetwinsize(device, (30, 91))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    with started(project, *words, **streams, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY)) as process:
        os.close(device)
        try:
            yield Terminal(keyboard), process
        finally:
            os.close(keyboard)


def test_the_command_has_a_terminal_with_its_size_prompts_and_ctrl_c(project):
    script = """
import getpass, os, time
print("\\x1b[31mttys\\x1b[0m", *map(os.isatty, range(3)), os.get_terminal_size().columns)
input()
print("got", len(getpass.getpass("key? ")))
while os.get_terminal_size().columns != 50:
    pass
print("resized")
while True:
    time.sleep(0.01)
"""
    with in_terminal(project, *RUN, "--", *PYTHON, script) as (terminal, process):
        terminal.expect(b"\x1b[31mttys\x1b[0m True True True 91\r\n")
        terminal.type(b"\n")
        terminal.expect(b"key? ")
        terminal.type(b"abc\n")
        terminal.expect(b"got 3\r\n")
        termios.tcsetwinsize(terminal.keyboard, (30, 50))
        terminal.expect(b"resized")
        terminal.type(b"\x03")
        terminal.expect(b"KeyboardInterrupt")
        assert process.wait(30) == -signal.SIGINT
    assert logged(project).startswith("ttys True True True 91\ngot 3\n")


def test_ctrl_z_and_fg_work_in_a_shell(project):
    with in_terminal(project, "bash", "--norc", "-i", "+o", "history") as (terminal, shell):
        terminal.type(f"{' '.join(RUN)} -- sh -c 'echo re$((0))dy; read a; echo got $a'\n".encode())
        terminal.expect(b"re0dy")
        terminal.type(b"\x1a")
        terminal.expect(b"Stopped")
        job = psutil.Process(shell.pid).children(recursive=True)
        eventually(lambda: all(process.status() == psutil.STATUS_STOPPED for process in job))
        terminal.type(b"fg\n")
        eventually(lambda: os.tcgetpgrp(terminal.keyboard) != shell.pid)
        terminal.type(b"it\n")
        terminal.expect(b"got it")
