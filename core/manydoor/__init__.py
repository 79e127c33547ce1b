"""Write a typed tool, resource, prompt or Agent Skill once, and reach it through any door.

    plugin = Plugin("orders")

    @plugin.tool(read_only=True)
    def count(status: str) -> int: ...

This page lists what a plugin's author needs. The other public modules are `toolkit` and `testing` for
plugins; `doors`, `schemas`, `access`, `http` and `skills` for doors; and `hosting` for a command line.
"""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    # isort: off
    # Writing a plugin
    from manydoor._model.plugin import Plugin as Plugin
    from manydoor._model.plugin import Ask as Ask
    from manydoor._model.credentials import Credential as Credential
    from manydoor._model.plugin import DefinitionError as DefinitionError
    from manydoor._model.context import Context as Context
    from manydoor._model.channel import Caller as Caller
    from manydoor._model.errors import Failure as Failure
    from manydoor._model.errors import Code as Code
    from manydoor._model.errors import Unanswered as Unanswered
    from manydoor._model.content import Content as Content
    from manydoor._model.content import Text as Text
    from manydoor._model.content import Image as Image
    from manydoor._model.content import Audio as Audio
    from manydoor._model.content import File as File
    from manydoor._model.content import Message as Message
    from manydoor._model.content import WithContent as WithContent
    from manydoor._model.views import View as View
    from manydoor._model.spec import Spec as Spec

    # Hooks and redaction
    from manydoor._model.hooks import hookimpl as hookimpl
    from manydoor._model.hooks import Call as Call
    from manydoor._model.config import Config as Config
    from manydoor._model.config_file import load_config as load_config
    from manydoor._redaction import Redactor as Redactor
    from manydoor._redaction import Rules as Rules
    from manydoor._redaction import REDACTED as REDACTED

    # Embedding, and the heart of a door
    from manydoor._app import App as App
    from manydoor._gateway import Gateway as Gateway
    from manydoor._model.channel import Channel as Channel
    from manydoor._model.channel import Deferred as Deferred
    from manydoor._model.reply import Reply as Reply
    from manydoor._model.task import Task as Task
    from manydoor._model.limits import parse_json as parse_json
    from manydoor._model.limits import too_large as too_large

    # Reaching a running server
    from manydoor.http._client import connect as connect
    from manydoor.http._client import Client as Client

export_lazily(__name__)
