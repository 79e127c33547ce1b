"""The project's templates that ran, and the names that they printed as nothing. Both join the trail."""

import linecache
import sys
from itertools import islice
from types import FrameType
from typing import Any

from manydoor_profiler import Collector, Recording
from manydoor_profiler._frameworks.hooks import after, before
from manydoor_profiler._recording.extensions import launch
from manydoor_profiler._sampling.frames import callers
from manydoor_profiler._trail.steps import trails

_MAX_FRAMES_TO_NODE = 8
#: A template that uses one of these filters expects the name to be missing at times.
_FALLBACKS = ("default", "yesno")


class DjangoTemplateTrail(Collector):
    """Follows Django's templates under `manydoor run`."""

    def install(self) -> None:
        """Learn of each render and of each failed lookup. One that succeeds costs nothing."""
        from django.template.base import Template, VariableDoesNotExist
        from django.template.loader_tags import ExtendsNode

        if launch():
            before(Template, "render", _note_render)
            after(ExtendsNode, "get_parent", _note_render)
            before(VariableDoesNotExist, "__init__", _note_failed_lookup)


class JinjaTemplateTrail(Collector):
    """Follows Jinja's templates under `manydoor run`."""

    def install(self) -> None:
        """Learn of each template that is asked for, and of each undefined value that is printed."""
        from jinja2.environment import Environment
        from jinja2.runtime import Undefined

        if launch():
            after(Environment, "_load_template", _note_load)
            before(Undefined, "__str__", _note_undefined)


def _note_render(recording: Recording, template: Any, *_: object, **__: object) -> None:
    _note_file(recording, template.origin.name)


def _note_load(recording: Recording, template: Any, *_: object, **__: object) -> None:
    _note_file(recording, template.filename)


def _note_file(recording: Recording, filename: object) -> None:
    if isinstance(filename, str) and (file := recording.sites.app_file(filename)):
        for steps in trails(recording):
            steps.note_template(file)


def _note_failed_lookup(recording: Recording, _error: object, _message: object, params: Any = None) -> None:
    frames = islice(callers(sys._getframe(2)), _MAX_FRAMES_TO_NODE)
    rendering = next((frame for frame in frames if frame.f_code.co_name == "render_annotated"), None)
    if rendering and isinstance(params, tuple) and len(params) == 2 and _needs_value(rendering):
        name, owner = params
        is_context = type(owner).__module__ == "django.template.context"
        _note_blank(recording, rendering, name, {} if is_context else owner)


def _needs_value(rendering: FrameType) -> bool:
    """Whether a Django node prints a value or loops over it. An `if` expects that it may be missing."""
    node = rendering.f_locals["self"]
    if type(node).__name__ == "VariableNode":
        return not any(function.__name__ in _FALLBACKS for function, _ in node.filter_expression.filters)
    return type(node).__name__ == "ForNode"


def _note_undefined(recording: Recording, undefined: Any) -> None:
    owner = undefined._undefined_obj
    is_context = type(owner).__module__.startswith("jinja2.")
    _note_blank(recording, sys._getframe(2), undefined._undefined_name, {} if is_context else owner)


def _note_blank(recording: Recording, frame: FrameType, name: object, owner: object) -> None:
    """Note a missing name, unless its owner is itself missing, as an optional relation often is."""
    is_absent = owner is None or (type(owner) is str and not owner)
    place = None if is_absent else recording.sites.nearest(frame)
    if place is None or place.rpartition(":")[0].endswith(".py") or type(name) is not str:
        return
    file, _, line = place.rpartition(":")
    # A name that is not in the source is a value, as in `prices[code]`.
    if name in linecache.getline(str(recording.sites.root / file), int(line)):
        for steps in trails(recording):
            steps.note_blank(place, name, None if type(owner) is dict else type(owner).__name__)
