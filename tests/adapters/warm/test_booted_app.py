"""`app_eval` keeps its booted app while the warm process is up."""

import sys

import pytest

from tests.waiting import ends

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="it forks")]

WEB = """
import os
open("boots", "a").write("x")
WORD = open("conf/word").read() if os.path.exists("conf/word") else "none"
SEEN = []
app = print
"""


def test_each_evaluation_gets_a_fork_of_a_current_boot(make_shell):
    shell = make_shell()
    shell.edit("manydoor.toml", "app.enabled = false", 'app.boot = "web:app"')
    (shell.project / "web.py").write_text(WEB)
    (shell.project / "conf").mkdir()
    shell.run("up")

    def evaluate(code, *words):
        return shell.result("app_eval", "--yes", "--code", f"import os, web\n{code}", *words)

    def boots():
        return len((shell.project / "boots").read_text())

    replies = [evaluate("web.SEEN.append(1)\nprint('said')\nweb.SEEN") for _ in range(2)]
    assert [(reply["value"], reply["output"]) for reply in replies] == [([1], "said\n")] * 2
    assert (evaluate("1 / 0")["error"]["type"], boots()) == ("ZeroDivisionError", 1)

    (shell.project / "conf/word").write_text("one")
    assert evaluate("web.WORD")["value"] == "one"
    shell.edit("web.py", "[]", "[7]")
    assert evaluate("web.SEEN")["value"] == [7]

    assert "status 3" in evaluate("os._exit(3)")["error"]["message"]
    assert evaluate("while True: pass", "--seconds", "1")["error"]["type"] == "Timeout"
    ends(evaluate("import subprocess\nsubprocess.Popen(['sleep', '60']).pid")["value"])

    kept = evaluate("os.getppid()")["value"]
    assert evaluate("os.getppid()")["value"] == kept != shell.status()["pid"]
    shell.run("down")
    ends(kept)
