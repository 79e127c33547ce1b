"""What a command prints becomes a log: plain, redacted, bounded and found with no set-up."""

import base64
import random

import pytest

from manydoor import App, Redactor, Rules
from manydoor_profiler._run import log
from manydoor_profiler._run.cleaning import MAX_LINE_BYTES, Cleaner
from tests.plugins.profiler.running import RUN, logged, started
from tests.waiting import eventually

KNOWN = "vX81kq-known-Zp0"
KEY_LINES = [base64.b64encode(random.Random(line).randbytes(48)).decode() for line in range(20)]
KEY = "\n".join(["-----BEGIN PRIVATE KEY-----", *KEY_LINES, "-----END PRIVATE KEY-----"])
OUTPUT = f"""café starts
\x1b[1mpassword\x1b[0m=\x1b[31mhunter2hunter2\x1b[0m
using {KNOWN[:5]}\x1b[0m{KNOWN[5:]} today\r
10%\r50%\r100%
\x1b]0;a title\x07"api_key":
  "k3yk3yk3yk3y"
{KEY}
the end"""


def cleaned(pieces):
    cleaner = Cleaner(Redactor(Rules(values=[KNOWN])))
    return "".join(map(cleaner.feed, pieces)) + cleaner.flush()


@pytest.mark.parametrize("seed", range(12))
def test_no_split_of_the_output_lets_a_secret_or_an_escape_code_through(seed):
    data = OUTPUT.encode()
    cuts = sorted(random.Random(seed).sample(range(len(data)), seed**2 * 3))
    text = cleaned(data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True))
    assert text.startswith(
        'café starts\npassword=[redacted]\nusing [redacted] today\n100%\n"api_key":\n  "[redacted]"\n'
    )
    assert text.endswith("-----END PRIVATE KEY-----\nthe end\n")
    assert not any(line[:12] in text or line[-12:] in text for line in KEY_LINES)


def test_an_endless_line_is_cut_between_words():
    start = b"a " * (MAX_LINE_BYTES // 2 - 4) + KNOWN.encode()
    text = cleaned([start, b"b" * MAX_LINE_BYTES * 2, b"b\nnext\n"])
    assert text.endswith("a a [the rest of this line was not kept]\nnext\n")


def test_a_servers_output_reaches_the_logs_tools_while_it_runs(project):
    (project / "manydoor.toml").write_text('plugins.logs.paths = ["elsewhere.log"]')
    script = "echo 'ERROR shop: no stock, token=abcdef123456' >&2; exec cat"
    with started(project, *RUN, "--", "sh", "-c", script, stdin=-1), App(project=project) as app:
        assert eventually(lambda: logged(project)) == "ERROR shop: no stock, token=[redacted]\n"
        assert app.call("logs_summary", {})["total"] == 1


def test_a_flood_keeps_its_end_and_says_what_it_skipped(project, monkeypatch):
    monkeypatch.setattr(log, "MAX_FILE_BYTES", 3 * 2**20)
    output = log.OutputLog(log.LogFile(project, ["flood"]), Redactor())
    for number in range(6000):
        output.add(1, b"%06d" % number + b" ." * 500 + b"\n")
    output.start()
    output.close()
    current, rotated = (file.read_text() for file in sorted(project.glob(".manydoor/logs/*")))
    warning, first, *_ = rotated.splitlines()
    assert "bytes of output came too fast" in warning
    assert len(first) == 1006
    assert current.splitlines()[-1].startswith("005999")


def test_old_logs_go_but_not_that_of_a_running_command(project):
    server = log.LogFile(project, ["python", "manage.py", "runserver"])
    server.write("serving\n")
    for _ in range(log.MAX_LOGS + 5):
        client = log.LogFile(project, ["curl", "secret-word"])
        client.write("reply\n")
        client.close()
    server.close()
    names = [file.name.partition("-")[0] for file in project.glob(".manydoor/logs/*")]
    assert sorted(names) == ["curl"] * log.MAX_LOGS + ["manage"]
