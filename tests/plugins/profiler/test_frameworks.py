"""What is recorded of real frameworks: fields, relations and cures, handlers, and refusals."""

# A row of a table reads best on one line.
# ruff: noqa: E501

import json
import re
import shutil
import sys
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.plugins.profiler.running import run, stored

pytestmark = pytest.mark.slow

APPS = Path(__file__).with_name("framework_apps")
PYTHON = sys.executable
DJANGO, SQLALCHEMY = "django_site.py", "sqlalchemy_sites.py"
#: The place of each line that an app marks with `# at: NAME`.
AT = {
    (app, marker[1]): f"{app}:{number}"
    for app in (DJANGO, SQLALCHEMY)
    for number, line in enumerate((APPS / app).read_text().splitlines(), 1)
    if (marker := re.search(r"# at: (.*)", line))
}
COUNT = 'annotate(Count("books", distinct=True))'

# The app, the path, the relation, the site, `through`, the origin and the cure. None is not checked.
LAZY_LOADS = [
    (DJANGO, "/cities", "Author.city", "cities loop", None, "cities origin", 'select_related("author__city")'),
    (DJANGO, "/streamed", "Book.author", None, None, None, 'select_related("author")'),
    (DJANGO, "/nested", "Author.books", None, None, "nested origin", 'prefetch_related("books")'),
    (DJANGO, "/nested", "Book.tags", None, None, "nested origin", 'prefetch_related("books__tags")'),
    (DJANGO, "/batches", "Book.author", None, None, "batches origin", 'select_related("author")'),
    (DJANGO, "/counts", "Author.books", None, None, None, COUNT),
    (DJANGO, "/list", "Book.author", "books.html:2", "books.html", "BookList origin", 'select_related("author")'),
    (DJANGO, "/drf", "Book.author", "BookSerializer.author", "BookSerializer.author", None, 'select_related("author")'),
    (DJANGO, "/drf", "Author.city", "AuthorSerializer.city", "AuthorSerializer.city", None, 'select_related("author__city")'),
    (DJANGO, "/drf", "Book.tags", "BookSerializer.tags", "BookSerializer.tags", None, 'prefetch_related("tags")'),
    (DJANGO, "/ninja/books", "Book.author", "BookOut.author", "BookOut.author", None, 'select_related("author")'),
    (SQLALCHEMY, "/api/books", "Book.author", "BookOut.author", "BookOut.author", "origin", "joinedload(Book.author)"),
    (SQLALCHEMY, "/api/books", "Author.city", "AuthorOut.city", "AuthorOut.city", "origin", "joinedload(Book.author).joinedload(Author.city)"),
    (SQLALCHEMY, "/api/books/counts", "Author.books", "counts", None, "origin", "selectinload(Author.books)"),
    (SQLALCHEMY, "/api/books/histories", "City.history", None, None, "origin", "undefer(City.history)"),
    (SQLALCHEMY, "/api/books/committed", "Book (expired)", None, None, "origin", "expire_on_commit=False"),
    (SQLALCHEMY, "/pages/shelf", "Book.author", "shelf.html:2", "shelf.html", "origin", "joinedload(Book.author)"),
]  # fmt: skip

# The app, the request, the handler, its place and the route.
HANDLERS = [
    (DJANGO, "GET /cities", "cities", "cities", "cities"),
    (DJANGO, "GET /list", "BookList.get", "BookList", "list"),
    (DJANGO, "GET /drf", "Books.list", "Books", "drf"),
    (DJANGO, "GET /throttled", "throttled", "throttled", "throttled"),
    (DJANGO, "GET /ninja/books", "ninja_books", "ninja_books", "ninja/books"),
    (DJANGO, "GET /admin/auth/book/", "BookAdmin.changelist_view", "BookAdmin", "admin/auth/book/"),
    (SQLALCHEMY, "GET /api/books", "books", "books", "/api/books"),
    (SQLALCHEMY, "GET /api/tenants/acme/v2/books", "books", "books", "/api/tenants/{tenant}/v2/books"),
    (SQLALCHEMY, "GET /pages/shelf", "Shelf.get", "Shelf.get", "/pages/shelf"),
]

# The app, the request, a part of the reason, its place, and who refused.
REFUSALS = [
    (DJANGO, "GET /missing", "Http404: No Book matches", "missing", None),
    (DJANGO, "GET /nowhere", "no route matches", None, None),
    (DJANGO, "GET /by_hand", "409 Conflict", "by hand", None),
    (DJANGO, "GET /private", "redirected to the login page", "private", "login_required"),
    (DJANGO, "POST /cities", "CSRF check failed: CSRF", "cities", "CsrfViewMiddleware"),
    (DJANGO, "GET /drf/99", "Http404", "Books.get_queryset", None),
    (DJANGO, "DELETE /drf", "PermissionDenied", "NoDeleting", "NoDeleting"),
    (DJANGO, "GET /throttled", "Throttled", "Never", "Never"),
    (SQLALCHEMY, "GET /api/books/staff", "HTTPException: staff only", "staff_only", "staff_only"),
    (SQLALCHEMY, "GET /api/books/by-hand", "409 Conflict", "by hand", None),
    (SQLALCHEMY, "GET /api/nowhere", "no route matches", None, None),
    (SQLALCHEMY, "DELETE /pages/shelf", "Forbidden", "abort", None),
    (SQLALCHEMY, "POST /pages/shelf {}", "400 Bad Request", "tuple", None),
    (SQLALCHEMY, "GET /nowhere", "no route matches", None, None),
]

# The app, the request, and the place of each field that fails. Every submitted value has "zq" in it.
INVALID = [
    (DJANGO, "POST /sign_up plan=zq&code=zqword", {"plan": "plan", "code": "code"}),
    (DJANGO, 'POST /drf {"author":{"zq":1},"tags":[1]}', {"author.city": "AuthorSerializer.city", "tags": "validate_tags"}),
    (DJANGO, 'POST /ninja/books {"pages":"zq"}', {"body.book.pages": "BookIn.pages"}),
    (
        SQLALCHEMY,
        'POST /api/books/orders?limit=x {"lines":[{"quantity":"zqmany","code":"zq","zqkey":1}]}',
        {"query.limit": "limit", "body.lines.0.quantity": "Line.quantity", "body.lines.0.code": "Line.known"},
    ),
]  # fmt: skip

EXCEPTIONS = [
    (DJANGO, "GET /broken", "BrokenSerializer.title"),
    (SQLALCHEMY, "GET /api/books/titles", "Titled.title"),
    (SQLALCHEMY, "PUT /pages/shelf", "KeyError"),
]
OTHERS = [(DJANGO, f"GET /{path}") for path in ("filtered", "deferred", "logs", "swallows")]


def with_cure(path, cure):
    return f"GET {path}?cure={quote(cure)}"


def place(app, name):
    return AT.get((app, name), name)


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    """Make every request of the tables once, and return the parts of each profile by app and request."""
    wanted = [(app, request) for app, request, *_ in HANDLERS + REFUSALS + INVALID + EXCEPTIONS + OTHERS]
    for app, path, *_, cure in LAZY_LOADS:
        wanted += [(app, f"GET {path}"), (app, with_cure(path, cure))]
    found = {}
    for app in (DJANGO, SQLALCHEMY):
        project = tmp_path_factory.mktemp("project")
        (project / "manydoor.toml").touch()
        shutil.copy(APPS / app, project)
        requests = [request for owner, request in dict.fromkeys(wanted) if owner == app]
        sent = [[*request.split(" "), ""][:3] for request in requests]
        done = run(project, PYTHON, app, input=json.dumps(sent))
        assert done.returncode == 0, done.stderr
        assert "profiler could not" not in done.stderr, done.stderr
        for request, row in zip(requests, stored(project, "request"), strict=True):
            found[app, request] = json.loads(row["body"])
    return found


def repeats(parts):
    return {entry.get("relation"): entry for entry in parts["sql"]["entries"] if entry["count"] > 2}


@pytest.mark.parametrize("case", LAZY_LOADS, ids=lambda case: f"{case[1]} {case[2]}")
def test_a_lazy_load_is_explained_and_its_cure_removes_it(profiles, case):
    app, path, relation, site, through, origin, cure = case
    entry = repeats(profiles[app, f"GET {path}"])[relation]
    assert entry["cure"].startswith(cure)
    assert entry.get("through") == through
    assert site is None or entry["site"] == place(app, site)
    assert origin is None or entry["origin"] == place(app, origin)
    cured = profiles[app, with_cure(path, cure)]
    assert cured["response"]["status"] == 200
    assert not repeats(cured).keys() & {relation, None}


def test_a_filtered_relation_gets_no_cure_since_prefetching_would_not_help(profiles):
    assert "cure" not in repeats(profiles[DJANGO, "GET /filtered"])["Author.books"]


def test_a_deferred_field_is_named(profiles):
    assert '"name" to only()' in repeats(profiles[DJANGO, "GET /deferred"])["Book.name"]["cure"]


def test_an_admin_column_is_traced(profiles):
    entry = repeats(profiles[DJANGO, "GET /admin/auth/book/"])["Author.city"]
    assert (entry["site"], entry["through"]) == (AT[DJANGO, "BookAdmin.city"], "BookAdmin.city")
    assert entry["cure"] == 'select_related("author__city")'


def test_a_decorator_is_no_caller_of_interest(profiles):
    entry = repeats(profiles[DJANGO, "GET /cities"])["Author.city"]
    assert "via" not in entry


@pytest.mark.parametrize(("app", "sent", "name", "at", "route"), HANDLERS)
def test_the_handler_is_the_real_view(profiles, app, sent, name, at, route):
    request = profiles[app, sent]["request"]
    assert (request["handler"], request["route"]) == (f"{name} ({AT[app, at]})", route)


@pytest.mark.parametrize(("app", "sent", "reason", "at", "by"), REFUSALS)
def test_a_refusal_has_its_reason_and_line(profiles, app, sent, reason, at, by):
    refusal = profiles[app, sent]["refusal"]
    assert reason in refusal["reason"]
    assert (refusal.get("at"), refusal.get("by")) == (place(app, at), by)


@pytest.mark.parametrize(("app", "sent", "fields"), INVALID)
def test_invalid_fields_are_placed_without_their_values(profiles, app, sent, fields):
    parts = profiles[app, sent]
    found = {field["name"]: field["at"] for field in parts["refusal"]["fields"] if "*" not in field["name"]}
    assert found == {name: AT[app, at] for name, at in fields.items()}
    assert "zq" not in json.dumps(parts).lower()


@pytest.mark.parametrize(("app", "sent", "at"), EXCEPTIONS)
def test_an_exception_is_placed_at_the_field_where_it_happened(profiles, app, sent, at):
    parts = profiles[app, sent]
    assert [frame["at"] for frame in parts["exception"]["frames"] if frame.get("app")][-1] == AT[app, at]
    assert not parts.keys() & {"handled", "refusal"}


def test_the_exception_of_a_denial_is_placed_at_the_permission(profiles):
    [handled] = profiles[DJANGO, "DELETE /drf"]["handled"]
    assert (handled["type"], handled["at"]) == ("PermissionDenied", AT[DJANGO, "NoDeleting"])


def test_a_logged_exception_is_kept_whatever_the_status(profiles):
    expected = {"type": "ZeroDivisionError", "message": "division by zero", "at": AT[DJANGO, "logged"]}
    assert profiles[DJANGO, "GET /logs"]["handled"] == [expected]


@pytest.mark.skipif(sys.version_info < (3, 12), reason="needs sys.monitoring")
def test_a_swallowed_exception_is_kept_unless_it_was_expected(profiles):
    [handled] = profiles[DJANGO, "GET /swallows"]["handled"]
    assert (handled["message"], handled["at"]) == ("'unexpected'", AT[DJANGO, "swallowed"])
