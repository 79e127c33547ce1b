"""Functions that a failure is about although they never ran, so that no trail leads to them."""

import ast
import re
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from manydoor_profiler._analysis.functions import Function, Functions
from manydoor_profiler._analysis.profiles import Profile, handler_place, lines_run_by
from manydoor_profiler._analysis.slicing.unseen import defined_near, named_by

#: As Python writes it in "Cart.total() got an unexpected keyword argument".
_FUNCTION_IN_MESSAGE = r"(?:(\w+)\.)?(\w+)\(\)"


def uncalled(profiles: Sequence[Profile], functions: Functions) -> list[str]:
    """Return the `def` of each function that could not be called, or that a refusal came in the way of."""
    found: list[Function] = []
    for profile in profiles:
        found += _in_message(profile, functions)
        view = functions.at(handler_place(profile) or "")
        if view and "refusal" in profile.parts and not _has_run(view, profile, functions):
            found += _decorating(view, functions)
            found += _with_like_route(profile.row["url"], view, functions)
    return [f"{function.file}:{function.node.lineno}" for function in found]


def _in_message(profile: Profile, functions: Functions) -> Iterator[Function]:
    message = profile.parts.get("exception", {}).get("message", "")
    for owner, name in re.findall(_FUNCTION_IN_MESSAGE, message)[:1]:
        files = [*lines_run_by([profile]), *functions.modules.model_files]
        for function in defined_near(files, functions):
            if function.name == name and owner == (function.owner.name if function.owner else ""):
                yield function


def _has_run(function: Function, profile: Profile, functions: Functions) -> bool:
    return function in functions.that_ran(function.file, lines_run_by([profile])[function.file])


def _decorating(view: Function, functions: Functions) -> Iterator[Function]:
    """Yield a view's decorators, with the wrappers inside them."""
    for decorator in named_by(view.node.decorator_list, view.file, functions):
        neighbours = functions.defined_in(decorator.file)
        yield from (function for function in neighbours if function.node.lineno in decorator.lines)


def _with_like_route(url: str, view: Function, functions: Functions) -> Iterator[Function]:
    """Yield the views beside one whose routes end as a URL does, since it may have been meant for those."""
    ending = _last_segment(urlsplit(url).path)
    for function in functions.defined_in(view.file):
        calls = (decorator for decorator in function.node.decorator_list if isinstance(decorator, ast.Call))
        routes = (route.value for call in calls for route in call.args[:1] if isinstance(route, ast.Constant))
        if any(_last_segment(str(route)) == ending for route in routes):
            yield function


def _last_segment(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]
