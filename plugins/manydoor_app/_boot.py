"""Run as a script by the project's interpreter: boots the app, and prints one line of JSON.

It needs only the standard library, and leaves redaction and storage to its parent.
"""

import importlib.util
import json
import os
import sys
import threading
import traceback
from pathlib import Path
from typing import Any, NoReturn


def main() -> None:
    """Boot the app that the last argument describes, print `snapshot` or `error`, and exit with 0."""
    request = json.loads(sys.argv.pop())
    # The report keeps the real stdout, and whatever the app prints goes to stderr.
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.path[:1] = request["path"]  # In place of this script's folder.
    describing = _import_describing()
    root = Path(request["root"])

    def finish(**result: object) -> NoReturn:
        print(json.dumps(result), file=report, flush=True)
        os._exit(0)  # The app may have started threads, which an ordinary exit would wait for.

    def fail(kind: str, message: str, stack: list[traceback.FrameSummary], causes: list[str]) -> NoReturn:
        code = describing.Code(root)
        frames = [
            {"source": f"{file}:{frame.lineno}", "code": frame.line}
            for frame in reversed(stack)
            if frame.filename != __file__ and (file := code.project_file(frame.filename))
        ]
        finish(error={"type": kind, "message": message, "causes": causes, "frames": frames})

    def time_out() -> None:
        main_frame = sys._current_frames()[threading.main_thread().ident or 0]
        message = f"The app was still starting after {request['timeout']:g} s."
        fail("Timeout", message, traceback.extract_stack(main_frame), [])

    threading.Timer(request["timeout"], time_out).start()
    try:
        finish(snapshot=describing.describe(_load(request["target"]), root))
    except BaseException as error:
        causes = _causes(error)
        # Frameworks wrap the app's error in their own, so the deepest frame may be a cause's.
        stack = [frame for exception in (error, *causes) for frame in _frames(exception)]
        described_causes = [f"{type(cause).__name__}: {cause}" for cause in causes]
        fail(type(error).__name__, str(error), stack, described_causes)


def _import_describing() -> Any:
    """Import the package by its path, since our site-packages on `sys.path` would mix with the app's."""
    file = Path(__file__).with_name("describing") / "__init__.py"
    spec: Any = importlib.util.spec_from_file_location("manydoor_describing", file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load(target: str) -> object:
    """Return the app for `module:app` or `module:factory()`. For a settings module, set up Django."""
    module, _, name = target.partition(":")
    if not name:
        os.environ["DJANGO_SETTINGS_MODULE"] = module
        importlib.import_module("django.core.wsgi").get_wsgi_application()
        return None
    app = getattr(importlib.import_module(module), name.removesuffix("()"))
    return app() if name.endswith("()") else app


def _causes(error: BaseException) -> list[BaseException]:
    chain = [error]
    while (cause := chain[-1].__cause__ or chain[-1].__context__) and cause not in chain:
        chain.append(cause)
    return chain[1:]


def _frames(error: BaseException) -> list[traceback.FrameSummary]:
    frames = list(traceback.extract_tb(error.__traceback__))
    # The line with a syntax error never ran, so it is in no traceback.
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(traceback.FrameSummary(error.filename, error.lineno, "", line=error.text))
    return frames


if __name__ == "__main__":
    main()
