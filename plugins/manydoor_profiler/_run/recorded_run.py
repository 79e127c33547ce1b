"""One run of a command: what it needs to be recorded, and what is said of it afterwards."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Self

from manydoor import Config, Failure, Redactor
from manydoor.toolkit import give_to_owner
from manydoor_profiler._folders import make_folder
from manydoor_profiler._run import container
from manydoor_profiler._run.lending import recording_environment
from manydoor_profiler._run.log import LogFile, OutputLog

if TYPE_CHECKING:
    from manydoor_profiler._watching.announcing import Watches

NOT_FOUND, CANNOT_EXECUTE = 127, 126

# The redactor compiles a rule when a text first needs it.
_TYPICAL_FINDINGS = """command app.py: ok, 5 ms (id 6641ad333861389e2)
   views.py:4  print(sign_in(key="a", password=b).execute("SELECT 'done'"))
For values: manydoor run --watch FILE:LINE -- COMMAND"""
#: The folders in `.manydoor/` that the command's processes write to.
_WRITTEN_BY_COMMAND = ("notes", "bytecode")


class RecordedRun:
    """A context manager round a command's run, which `manydoor run` and `profiler_run` share.

    Raises:
        Failure: On entry, if a watch is wrong.
    """

    def __init__(
        self,
        config: Config,
        command: Sequence[str],
        watches: Sequence[str],
        symptom: str,
        starts: Sequence[str] = (),
    ) -> None:
        self._config = config
        self._command = command
        self._watches = watches
        self._symptom = symptom
        self._starts = starts
        self._watching: Watches | None = None
        self._stack = ExitStack()
        self._redactor = Redactor.for_project(config)
        self.log = self.new_log(command)

    def __enter__(self) -> Self:
        root = self._config.root
        # The command runs even where nothing can be stored, and the report then says why.
        with suppress(OSError):
            for name in _WRITTEN_BY_COMMAND:
                make_folder(root, name)
            if container.is_container_command(self._command) or container.has_copy(root):
                container.copy_recorder(root)
        if self._watches:
            from manydoor_profiler._watching.announcing import Watches

            watches = Watches(self._config, self._command, self._watches)
            self._watching = self._stack.enter_context(watches)
        self._since = time.time()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        # The command's processes leave notes and bytecode, and this one may end by a signal.
        root = self._config.root
        give_to_owner(root, [root / ".manydoor" / name for name in _WRITTEN_BY_COMMAND])

    def new_log(self, command: Sequence[str]) -> OutputLog:
        """Return a log for the output of a command."""
        return OutputLog(LogFile(self._config.root, command), self._redactor)

    def environment(self) -> dict[str, str]:
        """Return the command's environment."""
        return recording_environment(self._config.root, has_symptom=bool(self._symptom))

    def prepare_findings(self) -> None:
        """Load what `findings` needs, which costs no time while the command runs."""
        import manydoor_profiler._analysis.run_report
        import manydoor_profiler._run.reasons  # noqa: F401

        self.safe(_TYPICAL_FINDINGS)

    def findings(self, returncode: int) -> str:
        """Wait briefly for work that the command set off, and describe all that was recorded meanwhile."""
        try:
            sections = self._analyse(returncode)
        except Failure as failure:
            sections = [failure.message]
        except Exception:  # The command has run, so its exit status must outlive a fault of ours.
            import traceback

            sections = ["What was recorded could not be analysed.", traceback.format_exc()]
        if self._watching:
            sections.insert(0, self._watching.report())
        if self.log.error:
            sections.append(f"The output was not all kept as a log: {self.log.error}.")
        return self.safe("\n".join(section.rstrip("\n") for section in sections if section))

    def _analyse(self, returncode: int) -> list[str]:
        from manydoor_profiler._analysis.run_report import report
        from manydoor_profiler._run.reasons import gaps, other_project
        from manydoor_profiler._run.settling import wait_for_work

        root = self._config.root
        wait_for_work(root, self._since)
        notes = gaps(self._config, self._command, self._since, returncode)
        if project := other_project(root, self._since):
            notes.append(f"To have lines named in {project}, record there: {self._line_for(project)}")
        return [report(root, self._since, " ".join(self._command), self._symptom, self._redactor), *notes]

    def _line_for(self, project: Path) -> str:
        """Return the shell line that repeats this run in another project."""
        import shlex

        words = ["manydoor", "run", "--project", str(project)]
        if self._symptom:
            words += ["--symptom", self._symptom]
        for line in self._starts:
            words += ["--start", line]
        for watch in self._watches:
            words += ["--watch", watch]
        return shlex.join([*words, "--", *self._command])

    def safe(self, text: str) -> str:
        """Return a text without its secrets, and with its control characters spelt out."""
        from manydoor.doors import printable

        redacted, _ = self._redactor.text(text)
        return printable(redacted)

    def failure_to_start(self, error: OSError) -> tuple[int, str]:
        """Return the exit status that a shell gives a command that did not start, and a message."""
        if isinstance(error, FileNotFoundError):
            return NOT_FOUND, self.safe(f"{self._command[0]}: command not found")
        return CANNOT_EXECUTE, self.safe(f"{self._command[0]}: {error.strerror}")
