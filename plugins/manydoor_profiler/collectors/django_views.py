"""The class that answers a request, where Django's route leads only to a library's function."""

from functools import partial

from manydoor_profiler import Collector, Recording
from manydoor_profiler._frameworks.hooks import before
from manydoor_profiler._places.handlers import PAGE_CLASS, VIEW_CLASS


class DjangoViews(Collector):
    """Learns which class-based view a request reaches first."""

    def install(self) -> None:
        """Wrap the method that begins each such view."""
        from django.views.generic.base import View

        before(View, "setup", partial(_note_class, VIEW_CLASS))


class WagtailPages(Collector):
    """Learns the class of the page that Wagtail's one view serves."""

    def install(self) -> None:
        """Wrap the check that precedes serving a page."""
        from wagtail.models import Page  # type: ignore[import-not-found]

        before(Page, "get_view_restrictions", partial(_note_class, PAGE_CLASS))


def _note_class(key: str, recording: Recording, instance: object, /, *_: object, **__: object) -> None:
    recording.state.setdefault(key, type(instance))
