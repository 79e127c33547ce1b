"""The command line of `manydoor run`. `manydoor --help` imports this module, so it stays light."""

from manydoor import Failure

_USAGE = "Usage: manydoor run [--symptom TEXT] [--start LINE]... [--watch SPEC]... -- COMMAND..."


def run(words: list[str]) -> int:
    """Run a command with recording on, and explain what it did.

    Usage: manydoor run [--symptom TEXT] [--start LINE]... [--watch SPEC]... -- COMMAND...

      The command's Python needs no Manydoor, and the app no edit. Streams, signals and the exit
      status pass through, and what is printed also becomes a log for the `logs` tools. At the end,
      stderr gets the findings of all that was recorded meanwhile, also by a recorded server.

        manydoor run -- pytest tests/test_orders.py
        manydoor run --start 'python manage.py runserver' -- curl localhost:8000/orders/

    Options:
      --symptom TEXT  What is wrong, in plain words. The findings then quote up to 10 kB of the code
                      that it depends on, likeliest cause first.
      --start LINE    A shell line that starts a server or a worker. It is recorded too, is ready
                      before the command runs, and is stopped afterwards. Repeatable.
      --watch SPEC    Show the local variables at FILE:LINE, or the arguments and result of
                      module.function, for the first few hits. Repeatable.
      --project DIR   The project's folder.
    """
    from manydoor import load_config
    from manydoor_profiler._projects import project_of_command
    from manydoor_profiler._run.running import run_recorded

    options, command = _parse(words)
    projects = options["--project"]
    config = load_config(projects[-1]) if projects else project_of_command(command, options["--start"])
    symptom = " ".join(options["--symptom"]).strip()
    return run_recorded(config, command, options["--watch"], options["--start"], symptom)


def _parse(words: list[str]) -> tuple[dict[str, list[str]], list[str]]:
    """Return the values of each option, and the command.

    Raises:
        Failure: An option is unknown or has no value, or there is no command.
    """
    options: dict[str, list[str]] = {"--symptom": [], "--start": [], "--watch": [], "--project": []}
    rest = list(words)
    while rest and rest[0].startswith("-"):
        flag, equals, value = rest.pop(0).partition("=")
        if flag == "--":
            break
        if flag not in options:
            raise Failure(f"No such option {flag!r}. {_USAGE}", "invalid_argument")
        if not equals and rest[:1] in ([], ["--"]):
            raise Failure(f"{flag} needs a value. {_USAGE}", "invalid_argument")
        options[flag].append(value if equals else rest.pop(0))
    if not rest:
        raise Failure(f"Name the command to run. {_USAGE}", "invalid_argument")
    return options, rest
