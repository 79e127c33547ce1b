"""The handler of a request whose route leads to a library's function, which then chooses the view."""

from tests.plugins.profiler.recorded import profiles, python, write

LIBRARY = """
def routing(views):
    def router(request, kind):
        return views[kind].as_view()(request)

    return router
"""
SCRIPT = """
import sys
sys.path.append("site-packages")
import django, library
from django.conf import settings
from django.http import HttpResponse
from django.test import Client
from django.urls import path
from django.views import View

class Shelf(View):
    def get(self, request):
        return HttpResponse("books")

urlpatterns = [path("<kind>", library.routing({"shelf": Shelf}))]
settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["*"])
django.setup()
print(Client().get("/shelf").status_code)
"""


def test_the_handler_is_the_view_that_the_library_chose(project):
    (project / "site-packages").mkdir()
    write(project / "site-packages", library=LIBRARY)
    write(project, app=SCRIPT)
    assert python(project, "app.py").stdout == "200\n"
    (profile,) = profiles(project, "request")
    assert profile["parts"]["request"]["handler"] == "Shelf.get (app.py:11)"
