"""List the URL templates of an app, such as `/ping/<slug:ping_key>/<slug:slug>`."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

_MAX_LAYERS = 100


def route_templates(application: object) -> Iterator[str]:
    """Yield the templates of a Flask or Starlette app, given any of its layers, or Django's for None.

    An app of another framework yields none.
    """
    if application is None:
        from django.urls import get_resolver

        yield from _django_templates(get_resolver().url_patterns, "/")
        return
    layer: Any = application
    for _ in range(_MAX_LAYERS):
        layer = getattr(layer, "__self__", layer)  # Flask's `wsgi_app` is a bound method.
        if hasattr(layer, "url_map"):
            yield from (rule.rule for rule in layer.url_map.iter_rules())
            return
        if hasattr(layer, "routes"):
            yield from _starlette_templates(layer.routes, "")
            return
        layer = getattr(layer, "app", None) or getattr(layer, "application", None)
    # Django behind the WSGI or ASGI middleware.
    if "django.core.handlers" in sys.modules:
        yield from route_templates(None)


def _django_templates(patterns: Iterable[Any], prefix: str) -> Iterator[str]:
    for pattern in patterns:
        # The prefix of `i18n_patterns` differs from one request to the next.
        is_language = hasattr(pattern.pattern, "language_prefix")
        template = prefix if is_language else prefix + str(pattern.pattern)
        if hasattr(pattern, "url_patterns"):
            yield from _django_templates(pattern.url_patterns, template)
        else:
            yield template


def _starlette_templates(routes: Iterable[Any], prefix: str) -> Iterator[str]:
    # Newer FastAPI keeps an included router whole, and has this function to list its routes.
    flatten = getattr(sys.modules.get("fastapi.routing"), "iter_route_contexts", iter)
    for route in flatten(routes):
        template = prefix + (getattr(route, "path", None) or "")
        yield template
        yield from _starlette_templates(getattr(route, "routes", None) or (), template)
