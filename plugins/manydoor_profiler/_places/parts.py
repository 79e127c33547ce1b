"""The project's part in a library's frame: the field, column, template line or view that the frame works for.

Each reader gets a frame that may be another thread's, so it only reads what is there, and may raise.
"""

import os
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

from manydoor_profiler._places.caching import cached
from manydoor_profiler._places.declarations import class_place, member_place
from manydoor_profiler._places.interfaces import Part, Sites
from manydoor_profiler._places.schemas import field_that_reads, models_in

#: Takes a frame, and the frame that it called, if any.
Reader = Callable[[Sites, FrameType, FrameType | None], Part | None]


@cached
def member(sites: Sites, cls: type, name: str) -> Part:
    """Return the part that is one field of a class."""
    return Part(member_place(sites, cls, name), f"{cls.__name__}.{name}")


def pydantic_roots(frame: FrameType) -> tuple[type, ...]:
    """Return the models that a frame of pydantic or SQLModel validates."""
    variables = frame.f_locals
    if frame.f_code.co_name == "validate_python":
        return tuple(models_in(variables["self"]._type))
    return tuple(models_in(variables.get("cls") or type(variables.get("self"))))


def _template_line(sites: Sites, frame: FrameType, _: FrameType | None) -> Part | None:
    node = frame.f_locals["self"]
    return _template_part(sites, node.origin.name, node.origin.template_name, node.token.lineno)


@cached
def _template_part(sites: Sites, path: str, name: object, line: int) -> Part | None:
    file = sites.app_file(path)
    return Part(f"{file}:{line}", str(name), is_template=True) if file else None


def _serializer_field(sites: Sites, frame: FrameType, _: FrameType | None) -> Part | None:
    variables = frame.f_locals
    if "field" in variables:
        return member(sites, type(variables["self"]), variables["field"].field_name)
    return None


def _ninja_field(sites: Sites, frame: FrameType, _: FrameType | None) -> Part | None:
    variables = frame.f_locals
    return member(sites, variables["self"]._schema_cls, variables["key"])


def _pydantic_field(sites: Sites, frame: FrameType, called: FrameType | None) -> Part | None:
    roots = pydantic_roots(frame)
    if not roots:
        return None
    if called and (read := _attribute_read(called)) and (field := field_that_reads(roots, *read)):
        return member(sites, *field)
    return _whole(sites, roots[0])


def _attribute_read(frame: FrameType) -> tuple[type, str] | None:
    """Return the class and the name of the attribute that a descriptor's or a property's frame computes."""
    variables = frame.f_locals
    if "self" not in variables:
        return None
    if frame.f_code.co_name != "__get__":
        return type(variables["self"]), frame.f_code.co_name
    descriptor = variables["self"]
    # SQLAlchemy's descriptors have a key, and Django's a field.
    return type(variables["instance"]), getattr(descriptor, "key", None) or descriptor.field.name


def _admin_column(sites: Sites, frame: FrameType, _: FrameType | None) -> Part | None:
    variables = frame.f_locals
    column = variables["field_name"]
    return member(sites, type(variables["cl"].model_admin), getattr(column, "__name__", column))


@cached
def _whole(sites: Sites, cls: type) -> Part:
    return Part(class_place(sites, cls), cls.__name__, is_last_resort=True)


def _view(names: tuple[str, ...], sites: Sites, frame: FrameType, _: FrameType | None) -> Part | None:
    return _view_part(sites, type(frame.f_locals["self"]), names)


@cached
def _view_part(sites: Sites, cls: type, names: tuple[str, ...]) -> Part:
    """Return the first of some attributes that a view's class sets, or else the class."""
    return _whole(sites, cls)._replace(place=member_place(sites, cls, *names))


def _response_view(sites: Sites, frame: FrameType, _: FrameType | None) -> Part | None:
    """Return the view or page behind a response that is rendered after the view has returned."""
    context: dict[str, Any] = frame.f_locals["self"].context_data
    if "cl" in context:
        return _whole(sites, type(context["cl"].model_admin))
    return _whole(sites, type(context["view"] if "view" in context else context["page"]))


_view_class = partial(_view, ())
_view_rows = partial(_view, ("get_queryset", "queryset", "model"))

_READERS: dict[str, dict[str, Reader]] = {
    "django/template/base.py": {"render_annotated": _template_line},
    "django/template/response.py": {"rendered_content": _response_view},
    "django/views/generic/base.py": {"dispatch": _view_class},
    "django/views/generic/detail.py": {"get_object": _view_rows},
    "django/views/generic/list.py": {"get": _view_rows},
    "django/contrib/admin/options.py": {"changelist_view": _view_rows, "changeform_view": _view_class},
    "django/contrib/admin/templatetags/admin_list.py": {"items_for_result": _admin_column},
    "rest_framework/serializers.py": {
        "to_representation": _serializer_field,
        "to_internal_value": _serializer_field,
    },
    "rest_framework/generics.py": {"get_object": _view_rows},
    "rest_framework/mixins.py": {"list": _view_rows},
    "rest_framework/views.py": {
        "dispatch": _view_class,
        "perform_authentication": partial(_view, ("authentication_classes",)),
    },
    "wagtail/models/pages.py": {"serve": _view_class},
    "ninja/schema.py": {"__getattr__": _ninja_field},
    "pydantic/main.py": {"__init__": _pydantic_field, "model_validate": _pydantic_field},
    "pydantic/type_adapter.py": {"validate_python": _pydantic_field},
    "sqlmodel/_compat.py": {"sqlmodel_init": _pydantic_field, "sqlmodel_validate": _pydantic_field},
}


def readers_of(filename: str) -> dict[str, Reader]:
    """Return the readers of a library's file, by the name of the function whose frames they read."""
    path = filename.replace(os.sep, "/")
    return next((readers for ending, readers in _READERS.items() if path.endswith(f"/{ending}")), {})
