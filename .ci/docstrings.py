"""Has ruff check that every public class, function and method has a docstring that says how it fails.

Ruff takes all that is in a private module for private, and nearly all our code is in such modules. So it
is run on a copy of the source in which no module's name starts with an underscore.

    python .ci/docstrings.py [FOLDER...]
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE = ("core", "adapters", "plugins")
RULES = "D100,D101,D102,D103,DOC501"
# Ruff takes `raise too_large(...)` for an exception class of that name.
RAISED_BY_FACTORY = re.compile(r"Raised exception `[a-z_]+`")


def public_twin(file: Path) -> Path:
    """The same path with every folder and module made public."""
    return Path(*(part if part.startswith("__") else f"public_{part}" for part in file.parts))


def main(folders: list[str]) -> int:
    """Print ruff's findings under the files' real names, and return 1 if there are any."""
    files = [file for folder in folders for file in Path(folder).rglob("*.py") if "_pb2" not in file.name]
    with tempfile.TemporaryDirectory() as scratch:
        originals = {Path(scratch).resolve() / public_twin(file): file for file in files}
        for twin, file in originals.items():
            twin.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, twin)
        command = [sys.executable, "-m", "ruff", "check", "--isolated", "--preview", "--select", RULES]
        command += ["--config", "lint.pydocstyle.convention = 'google'", "--output-format", "json", scratch]
        findings = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    findings = [finding for finding in findings if not RAISED_BY_FACTORY.search(finding["message"])]
    for finding in findings:
        file = originals[Path(finding["filename"])]
        print(f"{file}:{finding['location']['row']}: {finding['code']} {finding['message']}")
    print(f"Docstrings: {len(findings)} findings in {len(files)} files.")
    return 1 if findings else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(SOURCE)))
