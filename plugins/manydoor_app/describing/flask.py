"""Flask's rules, middleware, request hooks and config."""

from collections.abc import Iterator
from typing import Any

from . import commands
from .code import Code
from .entries import Entry, middleware, route
from .objects import layers
from .settings import project_settings, setting


def describe(app: Any, outer_layers: list[object], code: Code) -> Iterator[Entry]:
    """Yield the entries of a Flask app. `outer_layers` are the middleware that wrap the app itself."""
    yield from _routes(app, code)
    stack = [(layer, "") for layer in (*outer_layers, *layers(app.wsgi_app)) if layer is not app]
    stack += _hooks(app, "before_request")
    # Flask calls these in the reverse of the order in which they were added.
    stack += reversed(_hooks(app, "after_request"))
    stack += reversed(_hooks(app, "teardown_request"))
    yield from middleware(code, stack)
    for name, value in app.config.items():
        is_default = name in app.default_config and app.default_config[name] is value
        yield setting(name, value, code.source_of_setting(name, value, code.modules), default=is_default)
    yield from project_settings(code, app.config)
    yield from commands.of_flask(app.cli, code)


def _routes(app: Any, code: Code) -> Iterator[Entry]:
    for rule in app.url_map.iter_rules():
        view = app.view_functions.get(rule.endpoint)
        if not view:
            continue
        methods = set(rule.methods or ())
        if getattr(rule, "provide_automatic_options", False):
            methods.discard("OPTIONS")
        blueprint = rule.endpoint.rpartition(".")[0]
        host = rule.host or rule.subdomain
        yield route(code, methods, rule.rule, view, name=rule.endpoint, blueprint=blueprint, host=host)


def _hooks(app: Any, kind: str) -> list[tuple[Any, str]]:
    """Return each hook of one kind with a remark on whose it is: the app's first, then each blueprint's."""
    hooks_by_blueprint = getattr(app, f"{kind}_funcs")
    return [
        (hook, f"{kind} of {blueprint or 'the app'}")
        for blueprint in sorted(hooks_by_blueprint, key=lambda name: name or "")
        for hook in hooks_by_blueprint[blueprint]
    ]
