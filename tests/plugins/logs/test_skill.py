import re
import shlex
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

import manydoor_logs

pytestmark = pytest.mark.slow

PAGES = [*(Path(manydoor_logs.__file__).parent / "skills").rglob("*.md")]
PAGES.append(Path(__file__).parents[3] / "docs/plugins/logs.md")
COMMANDS = {
    command
    for page in PAGES
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for command in block.splitlines()
}


@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_every_command_shown_runs_and_finds_something(project, command):
    now = datetime.now(UTC)
    project.write(
        "app.log",
        f"{now} ERROR django.request: Checkout timed out request_id=4f2a\n"
        'Traceback (most recent call last):\n  File "shop.py", line 3, in pay\nTimeoutError: refused\n'
        f'[{now:%d/%b/%Y %X}] "POST /checkout HTTP/1.1" 500 12\n'
        f"{now} INFO exports: export done\n",
    )
    program, *arguments = shlex.split(command)
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=project.root,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert re.search(r"app\.log|TimeoutError", done.stdout)
