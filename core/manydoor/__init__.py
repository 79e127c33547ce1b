"""Write a typed tool, resource, prompt or Agent Skill once, and reach it through any door.

    plugin = Plugin("orders")

    @plugin.tool(read_only=True)
    def count(status: str) -> int: ...

This page is the whole API, with the subpackages `access`, `agents`, `skills` and `testing`. Each name is
imported on first use, because start-up time is most of what a command costs.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from manydoor._app import App
    from manydoor._channel import APPROVE, Caller, Channel, Deferred, Level, Question
    from manydoor._compatibility import breaking_changes, catalog_json
    from manydoor._config import Access, Config, DoorConfig, Limits, Mount, load_config
    from manydoor._content import Audio, Content, File, Image, Message, Text, WithContent
    from manydoor._context import Context
    from manydoor._errors import Code, Failure, Unknown, suggest
    from manydoor._files import replace_file
    from manydoor._folders import cache_dir, data_dir
    from manydoor._gateway import Gateway
    from manydoor._hooks import Call, hookimpl
    from manydoor._interpreter import project_python
    from manydoor._launch import Door, Launch, Options
    from manydoor._limits import parse_json, too_large
    from manydoor._linting import context_cost, lint
    from manydoor._logging import configure_logging
    from manydoor._paging import PAGE_BYTES, fit_page, json_size
    from manydoor._plugin import Ask, DefinitionError, Plugin
    from manydoor._process import end_children, exit_within, run
    from manydoor._redaction import REDACTED, Redactor, Rules
    from manydoor._rendering import fence, printable, signature, type_name
    from manydoor._reply import Reply
    from manydoor._serving import serve
    from manydoor._spec import Kind, PluginInfo, Schema, Spec
    from manydoor._status import STATUS
    from manydoor._stdio import Stdio, claim_stdio, redact_stderr
    from manydoor._supervisor import serve_workers
    from manydoor._times import parse_time
    from manydoor._variables import conceal_variables, expand_variables, secrets_in

_HOMES = {
    "_app": "App",
    "_channel": "APPROVE Caller Channel Deferred Level Question",
    "_folders": "cache_dir data_dir",
    "_compatibility": "breaking_changes catalog_json",
    "_config": "Access Config DoorConfig Limits Mount load_config",
    "_content": "Audio Content File Image Message Text WithContent",
    "_context": "Context",
    "_status": "STATUS",
    "_errors": "Code Failure Unknown suggest",
    "_files": "replace_file",
    "_gateway": "Gateway",
    "_hooks": "Call hookimpl",
    "_interpreter": "project_python",
    "_limits": "parse_json too_large",
    "_linting": "context_cost lint",
    "_logging": "configure_logging",
    "_paging": "PAGE_BYTES fit_page json_size",
    "_plugin": "Ask DefinitionError Plugin",
    "_process": "end_children exit_within run",
    "_redaction": "REDACTED Redactor Rules",
    "_rendering": "fence printable signature type_name",
    "_reply": "Reply",
    "_launch": "Door Launch Options",
    "_serving": "serve",
    "_host": "Host",
    "_spec": "Kind PluginInfo Schema Spec",
    "_stdio": "Stdio claim_stdio redact_stderr",
    "_supervisor": "serve_workers",
    "_times": "parse_time",
    "_variables": "conceal_variables expand_variables secrets_in",
}
__all__ = [
    "APPROVE", "PAGE_BYTES", "REDACTED", "STATUS", "Access", "App", "Ask", "Audio", "Call", "Caller",
    "Channel", "Code", "Config", "Content", "Context", "Deferred", "DefinitionError", "Door", "DoorConfig",
    "Failure", "File", "Gateway", "Image", "Kind", "Launch", "Level", "Limits", "Message", "Mount", "Options",
    "Plugin", "PluginInfo", "Question", "Redactor", "Reply", "Rules", "Schema", "Spec", "Stdio", "Text",
    "Unknown", "WithContent",
    "breaking_changes", "cache_dir", "catalog_json", "claim_stdio", "conceal_variables", "configure_logging",
    "context_cost", "data_dir", "end_children", "exit_within", "expand_variables", "fence", "fit_page",
    "hookimpl", "json_size", "lint", "load_config", "parse_json", "parse_time", "printable", "project_python",
    "redact_stderr", "replace_file", "run", "secrets_in", "serve", "serve_workers", "signature", "suggest",
    "too_large", "type_name",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names.split():
                value = globals()[name] = getattr(import_module(f"manydoor.{home}"), name)
                return value
        raise AttributeError(f"module 'manydoor' has no attribute {name!r}")
