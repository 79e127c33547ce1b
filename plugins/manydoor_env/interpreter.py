"""Chooses the project's interpreter, and asks it about itself."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from manydoor import Failure
from manydoor.toolkit import project_python

_TIMEOUT_SECONDS = 20


class Interpreter(NamedTuple):
    """A Python executable, why it was chosen, and what it says of itself."""

    executable: str
    reason: str
    markers: dict[str, str]
    path: list[str]
    #: The folder of its virtual or conda environment, if it has one.
    prefix: str | None


def project_interpreter(root: Path, setting: str | None) -> Interpreter:
    """Choose the project's interpreter, and run it once to learn its markers and import path.

    Raises:
        Failure: The interpreter does not exist, fails, hangs or is not Python.
    """
    executable, reason = project_python(root, setting) or _system_python()
    probe = Path(__file__).with_name("probe.py")
    advice = "Recreate that environment, or set `python` under [plugins.env]."
    try:
        # Run as a file, so that the project's folder stays off sys.path and shadows nothing.
        done = subprocess.run(
            [executable, "-B", probe],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=True,
        )
        last_line = done.stdout.rstrip().rpartition(b"\n")[2]
        return Interpreter(executable, reason, **json.loads(last_line))
    except subprocess.CalledProcessError as error:
        last_error_line = error.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        problem = last_error_line or "it exited with an error"
    except OSError as error:
        problem = str(error.strerror)
    except subprocess.TimeoutExpired:
        problem = f"no answer in {_TIMEOUT_SECONDS} seconds"
    except ValueError:
        problem = "it does not answer as Python does"
    raise Failure(f"Cannot run {executable} ({reason}): {problem}. {advice}", code="unavailable")


def _system_python() -> tuple[str, str]:
    if found := shutil.which("python") or shutil.which("python3"):
        return found, "first on PATH; the project has no environment of its own"
    return sys.executable, "it runs manydoor; no other Python was found"
