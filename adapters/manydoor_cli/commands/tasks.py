"""`manydoor tasks`."""

import time
from functools import partial
from typing import Any

import click

from manydoor import Failure, Task, hosting, parse_json
from manydoor.doors import Form, fence
from manydoor.schemas import type_name
from manydoor_cli.listing import one_line
from manydoor_cli.parameters import output_option, timeout_option
from manydoor_cli.session import EXIT_WAIT_AFTER_FAILURE, Group, Session


@click.group("tasks", cls=Group)
def command() -> None:
    """Follow, answer and cancel tasks. `tools call NAME --detach` begins one."""


@command.command("list")
@click.pass_obj
def list_(session: Session) -> None:
    """Show your tasks, newest first. A finished one is listed until it expires."""
    tasks = session.gateway.tasks.list()
    session.emit(
        {"tasks": [task.to_json() for task in tasks]}, "\n".join(map(_heading, tasks)) or "No tasks."
    )


@command.command()
@click.argument("id")
@click.pass_obj
def get(session: Session, id: str) -> None:
    """Show a task's status, progress and questions."""
    _show(session, session.gateway.tasks.get(id))


@command.command()
@click.argument("id")
@output_option
@timeout_option
@click.pass_obj
def wait(session: Session, id: str, output: str | None, timeout: float | None) -> None:
    """Wait for a task, then print and exit as its call would have. Giving up leaves it running."""
    from manydoor_cli.calling import Delivery, make_call
    from manydoor_cli.replies import choose_output

    delivery = Delivery(choose_output(session, output), timeout)
    make_call(session, partial(session.gateway.tasks.wait, id), delivery)


@command.command()
@click.argument("id")
@click.argument("value", required=False)
@click.option("--json", "source", metavar="OBJECT|-", help="The form's fields as JSON; - reads stdin.")
@click.option("--decline", is_flag=True, help="Give no answer.")
@click.option("--key", metavar="KEY", help="The question, if the task has several open.")
@click.pass_obj
def answer(
    session: Session, id: str, value: str | None, source: str | None, decline: bool, key: str | None
) -> None:
    """Answer a task's question: with VALUE if it has one field, or at a prompt if none is given."""
    tasks = session.gateway.tasks
    form = _open_form(tasks.get(id), key)
    _show(session, tasks.answer(id, _fields_for(session, form, value, source, decline), key=form.key))


@command.command()
@click.argument("id")
@click.pass_obj
def cancel(session: Session, id: str) -> None:
    """Stop a task. What it has done so far stands."""
    _show(session, session.gateway.tasks.cancel(id))


@command.command()
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), default="text", help="How to log to stderr."
)
@click.pass_obj
def work(session: Session, log_format: str) -> None:
    """Run the tasks of the store that `url` in [tasks] names, until Ctrl-C or SIGTERM."""
    session.json_logs = log_format == "json"
    session.command = "serve"  # Like a server, it keeps its mounts to itself.
    session.exit_wait = EXIT_WAIT_AFTER_FAILURE
    hosting.run(session.app, partial(hosting.work, session.app), server=True)


def _open_form(task: Task, key: str | None) -> Form:
    """The form that an answer is for.

    Raises:
        Failure: There is none, or it is not clear which.
    """
    forms = [form for form in task.questions if key in (None, form.key)]
    if not forms:
        raise Failure(
            f"The task {task.id} is {task.status}, and has no such question open.", "invalid_argument"
        )
    if len(forms) > 1:
        keys = ", ".join(form.key for form in forms)
        raise Failure(f"The task has several questions open. Choose with --key: {keys}.", "invalid_argument")
    return forms[0]


def _fields_for(
    session: Session, form: Form, value: str | None, source: str | None, decline: bool
) -> dict[str, Any] | None:
    """The answer that the options give.

    Raises:
        click.UsageError: They give several, or none where there is no terminal.
    """
    from manydoor_cli.terminal import Terminal

    if [value is not None, source is not None, decline].count(True) > 1:
        raise click.UsageError("Give only one of VALUE, --json and --decline.")
    if decline:
        return None
    if source is not None:
        return _read_fields(session, source)
    if value is not None:
        return _as_only_field(form, value)
    terminal = Terminal(session)
    if not terminal.can_ask:
        raise click.UsageError("Give VALUE, --json or --decline, since there is no terminal to ask on.")
    return terminal.fill_in(form)


def _as_only_field(form: Form, value: str) -> dict[str, Any]:
    """The fields of a form that has one.

    Raises:
        Failure: It has more.
    """
    names = list(form.schema.get("properties", ()))
    if len(names) != 1:
        raise Failure(
            f"This form has the fields {', '.join(names)}. Give them with --json.", "invalid_argument"
        )
    return {names[0]: value}


def _read_fields(session: Session, source: str) -> dict[str, Any]:
    """The value of --json.

    Raises:
        Failure: It is no JSON object.
    """
    limits = session.host.config.limits
    fields = parse_json(
        session.stdio.input.read(limits.message_bytes + 1) if source == "-" else source, limits
    )
    if not isinstance(fields, dict):
        raise Failure("--json takes an object, as in '{\"answer\": 5}'.", "invalid_argument")
    return fields


def _show(session: Session, task: Task) -> None:
    details = "\n".join(_details(task))
    if details and task.untrusted:
        details = fence(details)
    session.emit({"task": task.to_json()}, [_heading(task), *filter(None, [details])])


def _heading(task: Task) -> str:
    created = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(task.created))
    return f"{task.id}  {created}  {task.status:<14}  {task.tool}"


def _details(task: Task) -> list[str]:
    lines = []
    if progress := task.progress:
        amount = " of ".join(
            f"{number:.12g}" for number in (progress["done"], progress["total"]) if number is not None
        )
        lines.append(f"progress: {amount} {one_line(progress['message'] or '')}".rstrip())
    for form in task.questions:
        fields = ", ".join(
            f"{name}: {type_name(field)}" for name, field in form.schema.get("properties", {}).items()
        )
        lines.append(f"question {form.key}: {form.message} ({fields})")
    if task.error:
        lines.append(f"error ({task.error['code']}): {task.error['message']}")
    if task.note:
        lines.append(task.note)
    return lines
