"""Boots the app in its own interpreter, and runs one action there.

    outcome = await run_action(ctx, "actions.sources:look_up", {"name": name}, time_limit=10)
    result = outcome.redactor.data(outcome.checked_result())[0]

To add an action, write a function anywhere in this package, and name it as `module:function`:

    def look_up(booted: Booted, name: str) -> dict[str, Any]: ...

It gets an `actions.Booted` and then the arguments, and returns JSON data. It runs on the main thread, inside
an app context if the app is Flask's. What it prints becomes the outcome's output, and what it raises its
error.

The app's interpreter may have no Manydoor, so `_boot.py` imports this package by its path, under another
name. An action's module, and each `__init__.py` of a subpackage on the way to it, may therefore import only
the standard library, the app's own packages, and other such modules by relative imports.
"""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from manydoor import Context, Failure, Redactor
from manydoor.toolkit import without_echoes
from manydoor_app._columns import SecretColumns
from manydoor_app._printed import Printed
from manydoor_app._process import booted_app
from manydoor_app._secrets import secret_values
from manydoor_app._settings import Settings, read_settings
from manydoor_app._snapshots import read_all
from manydoor_app._targets import plan_launch


@dataclass
class Outcome:
    """What came of booting the app and running an action in it."""

    app: str | None
    """The app's name, if a snapshot or the config gives it one."""
    lacking: list[str]
    """The variables that the app's server had and this boot lacked."""
    ignored: list[str]
    """The caller's variables that gave way to the server's."""
    redactor: Redactor
    """The project's redactor, which also knows the secrets among the booted app's settings."""
    booted: bool = False
    """Whether the app started, so that an error is the action's."""
    result: Any = None
    """What the action returned, not yet redacted. After an error, what its `Booted.progress` gave."""
    output: str = ""
    """The redacted start and end of what the action printed, on stdout and stderr together."""
    error: dict[str, Any] = field(default_factory=dict)
    """Empty, or the redacted `type` and `message`, with any `source`, `code`, `causes` and `called_from`.

    The type is an exception's, or `Timeout`, or `Exit` if the process died.
    """

    @property
    def note(self) -> str | None:
        """A warning for the reply, if the settings may not be the running server's, or not the caller's."""
        return " ".join(filter(None, [self.ignored_note, self._lacking_note])) or None

    @property
    def ignored_note(self) -> str | None:
        """Says whose environment the boot had, if the caller's would have been another."""
        if not self.ignored:
            return None
        names = ", ".join(self.ignored)
        return (
            f"This boot had the environment of the app's last server, and ignored your {names}. "
            "To override the server's, use `env` in [plugins.app]."
        )

    @property
    def _lacking_note(self) -> str | None:
        if not self.lacking:
            return None
        return (
            f"The server had {', '.join(self.lacking)}, which this boot lacked, so its settings may differ. "
            "Export the same values, or give them as `env` in [plugins.app]."
        )

    def checked_result(self) -> Any:
        """Return the action's result.

        Raises:
            Failure: The boot or the action failed. The message names the project's line.
        """
        if self.error:
            raise self.failure()
        return self.result

    def failure(self) -> Failure:
        """Return the error as an exception for the tool's caller."""
        message = f"{self.error['type']}: {self.error['message']}"
        if "source" in self.error:
            message += f"\nAt {self.error['source']}: {self.error['code']}"
        if self.note:
            message += f"\n{self.note}"
        if not self.booted:
            return Failure(f"The app did not boot. {message}", "unavailable")
        return Failure(message, "timeout" if self.error["type"] == "Timeout" else "failed")


async def run_action(
    ctx: Context,
    action: str,
    arguments: Mapping[str, Any],
    *,
    time_limit: float,
    app: str | None = None,
    settings: Settings | None = None,
    columns: SecretColumns | None = None,
    anew: bool = False,
) -> Outcome:
    """Boot the app and run an action in it. However the call ends, the action's processes end with it.

    Args:
        ctx: The running call.
        action: `module:function`, where the module is named from this package.
        arguments: The action's keyword arguments, as JSON data.
        time_limit: Seconds that the action may take. The boot has the `timeout` of the settings.
        app: The app's name, where a project has several. By default the one that started last.
        settings: `[plugins.app]`. Another plugin leaves it out, and it is read from the project's config.
        columns: Judges the `suspects` in the action's result, to hide the secrets among them.
        anew: Boot even in the warm process, where an action otherwise runs in a fork of the last boot.

    Raises:
        Failure: The app is unknown, nothing says how to boot it, or its interpreter cannot be run.
    """
    settings = settings or read_settings(ctx.root)
    launch = await asyncio.to_thread(lambda: plan_launch(ctx.root, app, read_all(ctx.root), settings))
    outcome = Outcome(launch.app, launch.lacking, launch.ignored, ctx.redactor)
    printed = Printed()
    async with booted_app(launch, printed, settings.timeout, anew=anew) as process:
        reply = process.boot_reply
        if "error" not in reply:
            outcome.booted = True
            known = reply["result"]
            secrets = [*known["secrets"], *secret_values(known["settings"], ctx.redactor)]
            outcome.redactor = ctx.redactor.with_values(secrets)
            reply = await process.run(action, arguments, time_limit)
    if columns and outcome.booted:
        suspects = (reply.get("result") or {}).pop("suspects", ())
        outcome.redactor = columns.redactor(outcome.redactor, [reply, printed.kept()], suspects)
    outcome.output = printed.shown(outcome.redactor)
    outcome.result = reply.get("result")
    if "error" in reply:
        outcome.error = _in_brief(outcome.redactor.data(reply["error"])[0])
    return outcome


def _in_brief(error: dict[str, Any]) -> dict[str, Any]:
    """Lead with the app's innermost frame, and cut the rest to fit a page."""
    frames = [{**frame, "code": (frame["code"] or "")[:300]} for frame in error.get("frames", ())[:10]]
    described = {"type": error["type"], "message": without_echoes(error["message"])[:2000]}
    if frames:
        described.update(frames[0])
    if causes := error.get("causes"):
        described["causes"] = [without_echoes(cause)[:1000] for cause in causes[:3]]
    if callers := frames[1:]:
        described["called_from"] = callers
    return described
