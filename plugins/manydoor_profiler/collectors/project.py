"""Explains a profile that can name no line, because the app's code is not in the project's folder."""

import os
import sys

from manydoor_profiler import Collector, Recording
from manydoor_profiler._projects import app_files

_CURE = "Start the app in its own project's folder, or in a container from the mounted folder."


class CodeElsewhere(Collector):
    """Adds a note to `unrecorded`, until some code of the project has been loaded."""

    _has_project_code = False
    _module_count = 0
    _folder: str | None = None

    def finish(self, recording: Recording) -> None:
        """Look again only if more modules have been imported."""
        module_count = len(sys.modules)
        if not self._has_project_code and module_count != self._module_count:
            files = app_files()
            self._has_project_code = any(recording.sites.app_file(str(file)) for file in files)
            self._folder = os.path.commonpath([file.parent for file in files]) if files else None
            self._module_count = module_count  # Last, or another thread would trust an unfinished search.
        if self._has_project_code:
            return
        if self._folder:
            reason = f"the code that ran is in {self._folder}, outside the project. {_CURE}"
        elif recording.kind == "request":
            reason = (
                "only installed packages were loaded. If the app is one, install it with `pip install -e`."
            )
        else:
            return
        notes = recording.parts.setdefault("unrecorded", {}).setdefault("notes", [])
        if (note := f"No line can be named: {reason}") not in notes:
            notes.append(note)
