"""Django's templates, cache and mail. Django has no hook for these outside its test runner."""

from functools import partial
from typing import Any

from manydoor_profiler import Collector, current, trace
from manydoor_profiler._privacy.masking import shape

_CACHE_METHODS = ("add", "get", "set", "touch", "delete", "has_key", "incr", "decr", "clear")
_BULK_CACHE_METHODS = ("get_many", "set_many", "delete_many")


class Templates(Collector):
    """Records each render of a Django template, nested ones too."""

    def install(self) -> None:
        """Trace `Template.render`."""
        from django.template import Template

        def describe(_: Any, template: Any, context: Any) -> dict[str, Any]:
            return {"text": template.name or "(from a string)"}

        trace(Template, "render", "templates", describe, nested=True)


def _cache_call(method: str, result: Any, _cache: Any, /, *args: Any, **kwargs: Any) -> dict[str, Any]:
    if method in _BULK_CACHE_METHODS:
        return {"text": method}
    key = str(args[0] if args else kwargs.get("key", ""))
    if recording := current():
        key = recording.without_secrets(key)
    default = args[1] if len(args) > 1 else kwargs.get("default")
    return {
        "text": f"{method} {shape(key)}".strip(),
        "hit": result is not default if method == "get" else None,
    }


class Cache(Collector):
    """Records the calls of Django's cache, with the shape of each key and never a value."""

    def install(self) -> None:
        """Trace the methods of each configured backend."""
        from django.conf import settings
        from django.utils.module_loading import import_string

        for backend in {import_string(cache["BACKEND"]) for cache in settings.CACHES.values()}:
            for method in _CACHE_METHODS + _BULK_CACHE_METHODS:
                trace(backend, method, "cache", partial(_cache_call, method))


class Mail(Collector):
    """Records the subject and recipients of each message that Django sends."""

    def install(self) -> None:
        """Trace `EmailMessage.send`."""
        from django.core.mail import EmailMessage

        def describe(sent: int | None, message: Any, *_: Any, **__: Any) -> dict[str, Any]:
            return {"text": str(message.subject), "to": ", ".join(message.recipients()), "sent": bool(sent)}

        trace(EmailMessage, "send", "mail", describe)
