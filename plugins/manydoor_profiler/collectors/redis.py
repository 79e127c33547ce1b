"""Commands of redis-py, sync and async: each one's name and the shape of its key, and never a value."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from manydoor_profiler import Collector
from manydoor_profiler._privacy.masking import key_shape
from manydoor_profiler._recording.continuing import find_event, open_event
from manydoor_profiler._recording.folding import add_folded
from manydoor_profiler._recording.tracing import Call, around, enclosing_collector
from manydoor_profiler.collectors.drivers.queries import target

_MAX_SHOWN_COMMANDS = 5
_MAX_READ_COMMANDS = 100
_QUEUE_ATTRIBUTES = ("command_stack", "_command_stack", "_command_queue")
#: Commands whose second word is part of their name.
_GROUPS = {"ACL", "CLIENT", "CLUSTER", "CONFIG", "FUNCTION", "MEMORY", "OBJECT", "SCRIPT", "XGROUP", "XINFO"}
#: Commands whose first argument is no key, and may be a value.
_WITHOUT_KEY = {
    *("AUTH", "HELLO", "ECHO", "PING", "MIGRATE", "SELECT", "SCAN", "INFO", "DEBUG", "BITOP", "REPLICAOF"),
    *("EVAL", "EVAL_RO", "EVALSHA", "EVALSHA_RO", "FCALL", "FCALL_RO", "XREAD", "XREADGROUP"),
}
#: Errors that may repeat a command's arguments. The others tell of the connection.
_ERRORS_WITH_VALUES = {"ResponseError", "DataError"}


def _word(argument: object) -> str:
    if isinstance(argument, bytes):
        return argument[:200].decode(errors="replace")
    return argument[:200] if isinstance(argument, str) else "?"


def _command(arguments: Sequence[object]) -> str:
    name, *more_words = _word(arguments[0]).upper().split()
    if name in _GROUPS:
        return " ".join([name, *more_words[:1]])
    if more_words or name in _WITHOUT_KEY or len(arguments) < 2:
        return name
    return f"{name} {key_shape(_word(arguments[1]))}"


def _target(client: Any) -> str:
    # A cluster's client has no one server, and its subscriptions have no pool until they connect.
    options = getattr(getattr(client, "connection_pool", None), "connection_kwargs", None)
    if options is None:
        return "redis cluster"
    host = options.get("host") or options.get("path")
    return target("redis", host, options.get("port"), str(options.get("db", 0)))


def _add(call: Call, text: str) -> None:
    failure = call.failure
    if call.error is not None:
        has_values = any(kind.__name__ in _ERRORS_WITH_VALUES for kind in type(call.error).__mro__)
        if has_values or "of pipeline caused error" in str(call.error):
            failure = call.recording.database_error(call.error)
    # Django's cache has an entry of its own for the call that led here.
    if enclosing_collector.get() != "cache":
        facts = {"error": failure, "important": bool(failure), "target": _target(call.args[0])}
        add_folded(call.recording, "redis", text, since=call.since, **facts)


def _note_command(call: Call) -> None:
    _add(call, _command(call.args[1:]))


def _queued_commands(pipeline: Any) -> list[Sequence[object]]:
    """Return the arguments of a pipeline's first commands, wherever its class and release keep them."""
    holder = getattr(pipeline, "_execution_strategy", pipeline)
    queue: list[Any] = next(filter(None, (getattr(holder, name, None) for name in _QUEUE_ATTRIBUTES)), [])
    return [item[0] if isinstance(item, tuple) else item.args for item in queue[:_MAX_READ_COMMANDS]]


def _read_pipeline(call: Call) -> None:
    pipeline = call.args[0]
    if len(pipeline):  # An empty pipeline sends nothing.
        shapes = list(dict.fromkeys(map(_command, _queued_commands(pipeline))))
        more = ", ..." if len(shapes) > _MAX_SHOWN_COMMANDS else ""
        call.noted_before = f"PIPELINE {', '.join(shapes[:_MAX_SHOWN_COMMANDS])}{more}".rstrip()


def _note_pipeline(call: Call) -> None:
    if call.noted_before:
        _add(call, call.noted_before)


def _note_listening(call: Call) -> None:
    """Give all of a subscription's waits one entry, since a loop that polls is no repetition to cure."""
    recording, subscription = call.recording, call.args[0]
    handle = ("redis", id(subscription))
    if event := find_event(recording, handle):
        event.add_time(recording, call.since, error=call.failure)
        return
    entry = recording.add(
        "redis", "(waiting for messages)", since=call.since, error=call.failure, target=_target(subscription)
    )
    open_event(recording, handle, "redis", entry, call.since)


class Redis(Collector):
    """Records the commands of redis-py. A pipeline is one entry, since it is one round trip."""

    module = "redis.client"

    def install(self) -> None:
        """Trace the client, its pipeline and its subscriptions."""
        client = import_module(self.module)
        around(client.Redis, "execute_command", "redis", _note_command, counts_outside=True)
        around(client.Pipeline, "immediate_execute_command", "redis", _note_command)
        around(client.Pipeline, "execute", "redis", _note_pipeline, before=_read_pipeline)
        around(client.PubSub, "execute_command", "redis", _note_command)
        around(client.PubSub, "parse_response", "redis", _note_listening)


class AsyncRedis(Redis):
    """Records the commands of `redis.asyncio`."""

    module = "redis.asyncio.client"


class Cluster(Collector):
    """Records the commands of redis-py's client for a cluster."""

    module = "redis.cluster"

    def install(self) -> None:
        """Trace the client, its pipeline and its subscriptions."""
        cluster = import_module(self.module)
        around(cluster.RedisCluster, "execute_command", "redis", _note_command, counts_outside=True)
        around(cluster.ClusterPipeline, "execute", "redis", _note_pipeline, before=_read_pipeline)
        if hasattr(cluster, "ClusterPubSub"):
            around(cluster.ClusterPubSub, "execute_command", "redis", _note_command)


class AsyncCluster(Cluster):
    """Records the commands of the asyncio client for a cluster."""

    module = "redis.asyncio.cluster"
