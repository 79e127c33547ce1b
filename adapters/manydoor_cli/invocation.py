"""Reads the words after the name of a tool or prompt, where its flags mix with the command's own options."""

import os
from collections.abc import Collection, Iterator
from contextlib import nullcontext, suppress
from typing import Any

import click

import manydoor
from manydoor import Failure, Spec
from manydoor.doors import Kind
from manydoor_cli.calling import recording_refusal, request
from manydoor_cli.flags import FILE_MARK, Given, merge_flags, spelled, split_flags
from manydoor_cli.session import Session

# These are needed before the spec is found: to find it, or to report that there is none.
_EARLY_OPTIONS = ("--load", "--project", "--format")
# A --timeout that may be the tool's own parameter must not cut an ordinary heavy import short.
_LEAST_DOUBTFUL_SECONDS = 5


class Invocation:
    """One run of a `CallCommand`."""

    def __init__(self, ctx: click.Context, kind: Kind) -> None:
        self._ctx = ctx
        self._session: Session = ctx.obj
        self._kind: Kind = kind
        self._name: str = ctx.params["name"]
        self._words: tuple[str, ...] = ctx.params["words"]

    def run(self) -> None:
        """Show the capability's help, or call it. A call leaves one audit entry, and help leaves none.

        Raises:
            Failure: The name is unknown or refused, a flag is wrong, or the call failed.
            click.UsageError: One of the command's own options is wrong.
        """
        session, kind, name = self._session, self._kind, self._name
        may_be_help = "--help" in self._words
        with nullcontext() if may_be_help else recording_refusal(session, kind, name):
            listed = session.gateway.listed_spec(kind, name) if self._words == ("--help",) else None
            schema = listed.input_schema if listed else self._find_parameters()
            given, own_words = split_flags(self._words, schema, self._own_options())
        if "--help" in own_words:
            self._show_help(listed or session.gateway.spec(kind, name))
            return
        with recording_refusal(session, kind, name):
            options = self._ctx.params | self._parse_own(own_words)
            if any(flag.file for flag in given):
                from manydoor_cli.file_values import with_file_values

                given = with_file_values(session, given, options["source"])
            arguments = merge_flags(given, self._read_json(options["source"]))
        self._note_unread_files(given)
        stream, detach = bool(options.get("stream")), bool(options.get("detach"))
        request(session, kind, name, arguments, options["output"], options["timeout"], stream, detach)

    def _find_parameters(self) -> dict[str, Any]:
        """Find the input schema. A --load or --project after the name may change the project.

        Raises:
            Failure: The name is unknown or refused, or its plugin is broken.
        """
        session = self._session
        found: dict[str, Any] | Failure
        try:
            found = self._import_parameters()
        except Failure as failure:
            found = failure

        project_before, json_before = (session.project, session.load), session.json
        self._apply_early_options({} if isinstance(found, Failure) else found)
        if (session.project, session.load) != project_before:
            session.close_project()
            found = self._import_parameters()
        if isinstance(found, Failure):
            if not session.url and any(self._options_among_words(["--connect"])):
                raise Failure(f"{found.message} To use a server, put --connect before the name.", found.code)
            raise found
        session.json = json_before  # The --format may be the tool's. If it is ours, it is read again.
        return found

    def _import_parameters(self) -> dict[str, Any]:
        with self._session.importing_within(self._seconds_to_import()):
            return self._session.gateway.parameters(self._kind, self._name)

    def _seconds_to_import(self) -> float | None:
        """The command's --timeout, as far as it can be told before the plugin is imported."""
        seconds: float | None = self._ctx.params["timeout"]
        written = list(self._options_among_words(["--timeout"]))
        if not written:
            return seconds
        listed = self._session.gateway.listed_spec(self._kind, self._name)
        if listed and "timeout" in listed.input_schema.get("properties", ()):
            return seconds
        with suppress(click.UsageError):  # It may be the tool's, or else is refused later.
            after_name: float = self._parse_own(written[-1])["timeout"]
            return after_name if listed else max(after_name, _LEAST_DOUBTFUL_SECONDS)
        return seconds

    def _options_among_words(self, flags: Collection[str]) -> Iterator[list[str]]:
        """Yield each use of one of the flags, with its value."""
        for position, word in enumerate(self._words):
            flag, equals, _ = word.partition("=")
            if flag in flags:
                yield [word] if equals else list(self._words[position : position + 2])

    def _apply_early_options(self, input_schema: dict[str, Any]) -> None:
        """Set the session by the early options, except those that are named like a parameter."""
        parameters = input_schema.get("properties", ())
        flags = [flag for flag in _EARLY_OPTIONS if flag.removeprefix("--") not in parameters]
        for option_words in self._options_among_words(flags):
            with suppress(click.UsageError):  # It may be the tool's, or else is refused later.
                self._parse_own(option_words)

    def _own_options(self) -> dict[str, bool]:
        """The command's own flags, each with whether it takes a value."""
        params = self._ctx.command.get_params(self._ctx)
        options = [param for param in params if isinstance(param, click.Option)]
        return {flag: not option.is_flag for option in options for flag in option.opts}

    def _parse_own(self, own_words: list[str]) -> dict[str, Any]:
        """Have click read the command's own options as if they stood before the name. Returns those given."""
        if not own_words:
            return {}
        ctx = self._ctx
        params = ctx.command.make_context(ctx.info_name, [*own_words, self._name], ctx.parent).params
        return {key: value for key, value in params.items() if value is not None}

    def _note_unread_files(self, given: list[Given]) -> None:
        """Tell someone who wrote `--text @FILE`, as for curl, that the text was sent and not the file."""
        for parameter, value, file in given:
            if file or not (isinstance(value, str) and value.startswith(FILE_MARK)):
                continue
            name, flag = value.removeprefix(FILE_MARK), spelled(parameter)
            if parameter.is_named and parameter.content == "text" and (name == "-" or os.path.isfile(name)):
                self._session.note(f"({flag} is the text {value}. To send the file, write {flag}@ {name})")

    def _read_json(self, source: str | None) -> dict[str, Any]:
        if source is None:
            return {}
        limits = self._session.host.config.limits
        text = self._session.stdio.input.read(limits.message_bytes + 1) if source == "-" else source
        arguments = manydoor.parse_json(text, limits)
        if not isinstance(arguments, dict):
            raise Failure("--json takes an object, as in '{\"limit\": 5}'.", "invalid_argument")
        return arguments

    def _show_help(self, spec: Spec) -> None:
        from manydoor_cli.details import details

        command = f"{self._ctx.command_path} {self._name}"
        usage = f"Usage: {command} [--param VALUE]... [--param@ FILE]... [--json OBJECT|-] [--output FILE]"
        if spec.streams:
            usage += " [--stream]"
        if spec.task:
            usage += " [--detach]"
        self._session.write("\n".join([usage, *details(spec)]))
