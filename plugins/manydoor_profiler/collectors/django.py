"""Django's templates and cache. Django has no hook for these outside its test runner."""

import sys
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

from manydoor_profiler import Collector, Recording, current, trace
from manydoor_profiler._privacy.masking import shape
from manydoor_profiler._recording.guard import guard
from manydoor_profiler._recording.recording import Mark
from manydoor_profiler._recording.tracing import enclosing_collector

_CACHE_METHODS = ("add", "get", "set", "touch", "delete", "has_key", "incr", "decr", "clear")
_BULK_CACHE_METHODS = ("get_many", "set_many", "delete_many")

_noting = guard("record templates")


class Templates(Collector):
    """Records each render of a Django template, nested ones too."""

    def install(self) -> None:
        """Wrap `Template.render`. A page may include hundreds of templates, for which `trace` is too slow."""
        from django.template.base import Template

        original = Template.render

        @wraps(original)
        def render(template: Any, context: Any) -> Any:
            if (recording := current()) is None:
                return original(template, context)
            is_inner = enclosing_collector.get() == "templates"
            since, failure = recording.mark(), None
            previous = enclosing_collector.set("templates")
            recording.sites.renders[sys._getframe()] = {}
            try:
                return original(template, context)
            except BaseException as error:
                failure = type(error).__name__
                raise
            finally:
                enclosing_collector.reset(previous)
                # Noted while it is still in `renders`, so that it shares a walk with the events inside it.
                try:
                    _note_render(recording, template, since, failure, is_inner)
                except Exception as fault:
                    _noting.log(fault)
                finally:
                    del recording.sites.renders[sys._getframe()]

        Template.render = render


def _note_render(
    recording: Recording, template: Any, since: Mark, failure: str | None, is_inner: bool
) -> None:
    site: tuple[str, ...] | None = None
    # Only the outermost entry names the view, which is a long way up the stack.
    if is_inner:
        included_at = recording.sites.nearest(sys._getframe(1))
        site = (included_at,) if included_at else ()
    name = template.name or "(from a string)"
    recording.add("templates", name, since=since, site=site, important=bool(failure), error=failure)


def _cache_call(method: str, result: Any, cache: Any, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    # A backend's location may hold a password, so its class stands for it.
    target = type(cache).__name__
    if method in _BULK_CACHE_METHODS:
        return {"text": method, "target": target}
    key = str(args[0] if args else kwargs.get("key", ""))
    if recording := current():
        key = recording.without_secrets(key)
    default = args[1] if len(args) > 1 else kwargs.get("default")
    return {
        "text": f"{method} {shape(key)}".strip(),
        "hit": result is not default if method == "get" else None,
        "target": target,
    }


class Cache(Collector):
    """Records the calls of Django's cache, with the shape of each key and never a value."""

    def install(self) -> None:
        """Trace the methods of each backend, present and future. The settings may not be loaded yet."""
        from django.core.cache.backends.base import BaseCache

        def trace_backend(backend: type) -> None:
            for method in _CACHE_METHODS + _BULK_CACHE_METHODS:
                trace(backend, method, "cache", partial(_cache_call, method), fold=True)

        for_each_subclass(BaseCache, trace_backend)


def for_each_subclass(base: Any, action: Callable[[type], object]) -> None:
    """Call `action` with each class that derives from `base`, and with each that is defined later."""

    def on_definition(subclass: Any, /, **options: Any) -> None:
        super(base, subclass).__init_subclass__(**options)
        with guard(f"attach to {subclass.__name__}"):
            action(subclass)

    base.__init_subclass__ = classmethod(on_definition)
    waiting = base.__subclasses__()
    while waiting:
        subclass = waiting.pop()
        action(subclass)
        waiting += subclass.__subclasses__()
