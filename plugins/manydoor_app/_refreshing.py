"""Boots the app in a subprocess."""

import asyncio
import json
import os
import re
import signal
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from manydoor import Failure
from manydoor.toolkit import project_python
from manydoor_app._environment import for_refresh
from manydoor_app._settings import Settings
from manydoor_app._snapshots import REFRESHING

_MAX_REPORT_BYTES = 2**28
_GRACE_SECONDS = 5
_SETTINGS_IN_MANAGE_PY = re.compile(rb"""DJANGO_SETTINGS_MODULE["']\s*,\s*["']([\w.]+)""")
_NO_TARGET = """\
Nothing says how to boot the app. In manydoor.toml, under [plugins.app], set one of:
boot = "module:app"            Flask, FastAPI or Starlette
boot = "module:create_app()"   an app factory
boot = "project.settings"      Django's settings module"""


async def boot(root: Path, target: str | None, last: dict[str, Any], settings: Settings) -> dict[str, Any]:
    """Boot an app, and return `{"snapshot": …}`, or `{"error": …}` if it does not start.

    Args:
        root: The project's folder.
        target: `module:app`, `module:factory()` or a Django settings module. By default the last one, or
            else the settings that `manage.py` names.
        last: How the app was started for its last snapshot; empty if it has none.
        settings: The plugin's settings.

    Raises:
        Failure: Nothing says how to boot the app, or its interpreter cannot be run.
    """
    target = target or last.get("target") or _django_settings(root)
    if not target:
        raise Failure(_NO_TARGET)
    # The project may have been moved or copied since, so only folders that are still inside it count.
    cwd = last["cwd"] if Path(last.get("cwd", "/")).is_relative_to(root) else root
    import_path = [folder for folder in last.get("path", ()) if Path(folder).is_relative_to(root)]
    import_path += [str(cwd), str(root / "src")]
    request = {"root": str(root), "target": target, "timeout": settings.timeout, "path": import_path}
    python = _python(root, settings.python, last.get("python"))
    try:
        process = await asyncio.create_subprocess_exec(
            python,
            "-B",  # Bytecode left by this boot would hide an edit of the same size within the second.
            Path(__file__).with_name("_boot.py"),
            json.dumps(request),
            cwd=cwd,
            env={**for_refresh(last.get("environment", {}), settings.env), REFRESHING: "1"},
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=DEVNULL,
            limit=_MAX_REPORT_BYTES,
            start_new_session=True,
        )
    except OSError as error:
        raise Failure(f"Cannot run {python}: {error}. Set `python` in [plugins.app].") from None
    try:
        assert process.stdout
        # The child reports its own timeout, with the line it is stuck on, unless C code blocks its timer.
        async with asyncio.timeout(settings.timeout + _GRACE_SECONDS):
            if line := await process.stdout.readline():
                return dict(json.loads(line))
            message = f"{python} exited with status {await process.wait()} while it loaded {target}."
            return {"error": {"type": "Exit", "message": message}}
    except TimeoutError:
        return {"error": {"type": "Timeout", "message": f"No answer after {settings.timeout:g} s."}}
    finally:
        # The whole group, because the app may have started processes of its own.
        with suppress(ProcessLookupError, PermissionError):
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)
        await process.wait()


def _python(root: Path, configured: str | None, last: str | None) -> str:
    if last and not configured and os.path.exists(last):
        return last
    found = project_python(root, configured)
    return found[0] if found else sys.executable


def _django_settings(root: Path) -> str | None:
    with suppress(OSError):
        if found := _SETTINGS_IN_MANAGE_PY.search((root / "manage.py").read_bytes()):
            return found[1].decode()
    return None
