"""The places of events in Django's templates, whose walks up the stack are remembered for each render."""

from tests.plugins.profiler.recorded import profiles, python, write

SCRIPT = """
import weakref, django
from django.conf import settings
settings.configure(
    CACHES={"default": {"BACKEND": "django.core.cache.backends.locmem.LocMemCache"}},
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["."]}],
)
django.setup()
from django.core.cache import cache
from django.template.loader import render_to_string

class Guest:
    pass

def view():
    guest = Guest()
    context = {"clear": cache.clear, "guest": guest}
    render_to_string("page.html", context)
    render_to_string("page.html", context)
    return weakref.ref(guest)

print(view()() is None)
"""


def test_each_render_names_its_own_lines_and_keeps_no_frame(project):
    write(project, app=SCRIPT)
    (project / "page.html").write_text(
        '{% for _ in "abc" %}{% include "row.html" %}{% endfor %}\n{{ clear }}'
    )
    (project / "row.html").write_text("\n\n{{ clear }}")
    assert python(project, "app.py").stdout == "True\n"
    (profile,) = profiles(project)
    calls = [(entry["site"], entry["via"], entry["count"]) for entry in profile["parts"]["cache"]["entries"]]
    assert calls == [
        ("row.html:3", "app.py:17", 3),
        ("page.html:2", "app.py:17", 1),
        ("row.html:3", "app.py:18", 3),
        ("page.html:2", "app.py:18", 1),
    ]
