"""What Python's command line says of a process, before its program has begun."""

import os
import sys

# Servers whose start is not hooked, and programs that only install or start others.
_HOSTS = {
    *("daphne", "granian", "hypercorn", "uwsgi", "waitress", "waitress-serve", "watchfiles", "watchmedo"),
    *("ensurepip", "pip", "pip3", "uv", "venv", "virtualenv", "__pip-runner__.py", "_in_process.py"),
    *("conda", "hatch", "honcho", "nox", "pdm", "pipenv", "pipx", "poetry", "supervisord", "tox"),
    "manydoor",
}
# How multiprocessing and pytest-xdist start their own helpers.
_HELPER_CODE = ("from multiprocessing.", "import sys;exec(eval(sys.stdin.readline()))")


def program_name(root: str) -> str:
    """Return `python -m module`, `python -c`, a script's path in the project, or else a program's name."""
    program = sys.argv[0]
    if program == "-m":
        return f"python -m {_operand()}"
    if program in ("-c", "-", ""):
        return f"python {program}".strip()
    path = os.path.abspath(program)
    is_installed = os.path.isfile(os.path.join(os.path.dirname(path), os.pardir, "pyvenv.cfg"))
    if path.startswith(root + os.sep) and not is_installed:
        return path.removeprefix(root + os.sep).replace(os.sep, "/")
    return os.path.basename(path)


def is_host() -> bool:
    """Whether the process is a prompt, a launcher, a server or a helper, with no work of its own."""
    program = sys.argv[0]
    if program == "-c":
        return _operand().startswith(_HELPER_CODE) or "multiprocessing.forkserver" in _operand()
    if program == "":
        return os.isatty(0)
    name = _operand() if program == "-m" else os.path.basename(program)
    return name in _HOSTS or name.startswith("pip3.")


def arguments() -> list[dict[str, str]]:
    """Return each argument that may be a value, under the name of the option before it."""
    values = []
    option = ""
    for word in sys.argv[1:]:
        if word.startswith("-"):
            option, _, word = word.lstrip("-").partition("=")
        if word:
            values.append({option or "argument": word})
            option = ""
    return values


def _operand() -> str:
    """Return the module after `-m`, or the code after `-c`. It may be joined to its option."""
    word = sys.orig_argv[-len(sys.argv)]
    return word.partition(sys.argv[0][1])[2] if word.startswith("-") else word
