"""Shows a tool's view in Chromium, through the host in host.js.

The packages that `.ci/run` installs with npm must be in the `node_modules` whose `esbuild` is on the PATH.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest


def program(name):
    if not (found := shutil.which(name)):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up(f"{name} is not installed.")
    return found


def bundle(source):
    """Return a script with the npm packages that it imports."""
    esbuild = Path(program("esbuild"))
    command = [esbuild, "--bundle", "--minify", "--log-level=error"]
    return subprocess.check_output(command, input=source, cwd=esbuild.parents[2], encoding="utf-8")


class Host:
    def __init__(self, tab, server):
        self.tab = tab
        self._server = server
        self._script = bundle(Path(__file__).with_name("host.js").read_text())

    def show(self, name, arguments, token=None, width=760):
        """Call a tool, and return a tab that is the frame of its view."""
        self.tab.open(f"http://{self._server.addresses['mcp-http']}/healthz", width=width)
        self.tab.evaluate(self._script)
        self.tab.evaluate(f"show(...{json.dumps([token or self._server.token, name, arguments])})")
        return self.tab.newest_frame()
