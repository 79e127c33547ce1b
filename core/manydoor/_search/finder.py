"""Answers `tools_search` from the tools that a caller may use at that moment."""

import threading
from collections.abc import Mapping
from typing import Any

from manydoor._calls.view import DoorView
from manydoor._model.channel import Caller
from manydoor._model.errors import Failure
from manydoor._model.reply import Reply
from manydoor._model.spec import Spec
from manydoor._schema.fitting import Mismatch
from manydoor._schema.parameters import DeclaredParameters
from manydoor._schema.spelling import signature
from manydoor._search.instructions import split_instructions
from manydoor._search.ranking import ToolIndex
from manydoor._search.results import page_of_matches, page_of_one
from manydoor._search.specs import SEARCH_SPEC, is_for_a_model

_MOST_INDEXES = 16
_LONGEST_QUERY = 1000
_INCOMPLETE = "Some tools did not load. The server's log says why."


class Finder:
    """Keeps an index for each set of tools, so that what a caller may not use has no say in its ranking."""

    def __init__(self, view: DoorView) -> None:
        self._view = view
        self._parameters = DeclaredParameters(SEARCH_SPEC.input_schema)
        self._indexes: list[ToolIndex] = []
        """The one that was used last comes first."""
        self._lock = threading.Lock()

    def find(self, arguments: Mapping[str, Any], caller: Caller) -> Reply:
        """The reply, which is untrusted if an untrusted plugin's tool is in it. It may block.

        Raises:
            Failure: The arguments are wrong, or name a parameter that the tool lacks.
        """
        query, offset = self._read(arguments)
        whole_plugins = self._view.whole_plugins(caller)
        plugins = self._view.narrowed(whole_plugins, caller)
        self._view.report(*(problem for info in plugins for problem in info.problems))
        tools = {spec.name: spec for info in plugins for spec in info.specs if is_for_a_model(spec)}
        _, instructions = split_instructions(plugins)
        most_bytes = self._view.policy.config.reply_bytes
        name, *path = [query] if query in tools else query.split(".")
        if name in tools and " " not in query:
            page = page_of_one(tools[name], path, instructions, most_bytes)
        else:
            matches = self._index_of(list(tools.values())).search(query)
            page = page_of_matches(matches, offset, instructions, most_bytes)
        # A large API may lack a few tools for good, which is worth saying only if nothing is found.
        lacking = [info for info in whole_plugins if info.problems and not (info.specs and page["tools"])]
        if any(self._view.policy.may_reach(caller, info.name) for info in lacking):
            page["warning"] = _INCOMPLETE
        names = [*(entry["name"] for entry in page["tools"]), *page.get("next", ())]
        untrusted_plugins = {info.name for info in plugins if info.untrusted}
        is_untrusted = any(tools[name].plugin in untrusted_plugins for name in names)
        return Reply(SEARCH_SPEC._replace(untrusted=is_untrusted), page, None, is_content=False, redacted=0)

    def _read(self, arguments: Mapping[str, Any]) -> tuple[str, int]:
        """The query and the offset.

        Raises:
            Failure: They are wrong.
        """
        services = self._view.services
        ignore_unknown = self._view.policy.config.ignore_unknown_arguments
        try:
            values = self._parameters.validate(arguments, ignore_unknown, services.config.limits)
        except Mismatch as mismatch:
            problem, _ = services.redactions.redactor.text(str(mismatch))
            raise Failure(f"{problem} Usage: {signature(SEARCH_SPEC)}", "invalid_argument") from None
        query, offset = values["query"].strip(), int(values.get("offset") or 0)
        if len(query) > _LONGEST_QUERY:
            raise Failure(f"query may have at most {_LONGEST_QUERY} characters.", "invalid_argument")
        if offset < 0:
            raise Failure("offset must be at least 0.", "invalid_argument")
        return query, offset

    def _index_of(self, tools: list[Spec]) -> ToolIndex:
        with self._lock:
            # Unchanged specs are the same objects, so comparing them is quick.
            known = next((index for index in self._indexes if index.specs == tools), None)
            index = known or ToolIndex(tools)
            others = [other for other in self._indexes if other is not index]
            self._indexes = [index, *others][:_MOST_INDEXES]
            return index
