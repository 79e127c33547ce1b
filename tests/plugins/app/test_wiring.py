import json

import pytest

from manydoor import Failure
from tests.plugins.app.projects import DJANGO, FASTAPI, FLASK, SECRETS, Project


def booted(files):
    @pytest.fixture(scope="module")
    def fixture(tmp_path_factory):
        project = Project(tmp_path_factory.mktemp("project"), files)
        reply = project.call("refresh")
        assert reply["booted"], reply
        return project

    return fixture


django, flask, fastapi = booted(DJANGO), booted(FLASK), booted(FASTAPI)


def test_django_routes(django):
    order = django.get("route:POST /api/orders/<int:pk>/")
    assert (order["name"], order["source"]) == ("api:order", django.at("orders"))
    assert order["handlers"] == {"POST": f"mall.urls.Orders.post {django.at('post')}"}
    assert django.get("route:ANY /twice")["source"] == django.at("receipt")
    assert django.get("route:ANY /twice #2")["source"] == django.at("timing")


def test_django_middleware_and_receivers(django):
    order = ["middleware:django.middleware.gzip.GZipMiddleware", "middleware:mall.layers.timing"]
    assert django.ids(kind="middleware") == order
    found = django.call("search", kind="receiver", query="notify")["entries"]
    assert {(entry["id"], entry["summary"], entry["source"]) for entry in found} == {
        ("receiver:post_save mall.models.notify", "from mall.models.Order", django.at("notify")),
        ("receiver:paid mall.models.notify", "from any sender", django.at("notify")),
    }


def test_django_models(django):
    order = django.get("mall.order")
    assert order["source"] == django.at("order")
    assert {"name": "password", "type": "TextField", "null": True} in order["fields"]
    assert order["relations"] == [
        {"name": "parts", "kind": "one_to_many", "to": "mall.Order", "on_delete": "PROTECT"},
        {"name": "parent", "kind": "many_to_one", "to": "mall.Order", "on_delete": "PROTECT"},
        {"name": "tags", "kind": "many_to_many", "to": "mall.Tag"},
    ]
    assert order["indexes"] == [
        {"fields": ["code"], "unique": True},
        {"fields": ["parent"], "unique": False},
        {"name": "by_parent", "fields": ["parent", "code"], "unique": False},
    ]


def test_django_settings(django):
    databases = django.get("setting:DATABASES")
    assert databases["source"] == django.at("databases")
    assert databases["value"]["default"]["ENGINE"] == "django.db.backends.sqlite3"
    assert django.get("setting:PAGE_SIZE")["source"] == django.at("inherited")
    assert django.get("setting:APPEND_SLASH")["default"] is True
    assert django.get("setting:LAZY")["value"] == "<SimpleLazyObject>"
    assert django.get("setting:SECRET_KEY")["value"] == "[redacted]"
    assert django.get("setting:EMAIL_HOST_PASSWORD")["value"] == ""


def test_flask(flask):
    route = flask.get("route:DELETE /v1/posts/<int:id>")
    assert (route["blueprint"], route["source"]) == ("v1.posts", flask.at("posts"))
    assert flask.get("route:GET /")["source"] == flask.at("home")
    proxy, check = flask.call("search", kind="middleware")["entries"]
    assert proxy["id"].endswith(".ProxyFix")
    assert (check["summary"], check["source"]) == ("2 of 2, before_request of v1.posts", flask.at("check"))
    assert flask.get("setting:PER_PAGE")["value"] == 0


def test_sqlalchemy_models_are_read_without_being_configured(flask):
    post = flask.get("model:Post")
    assert post["source"] == flask.at("post-model")
    assert post["fields"][1] == {"name": "slug", "type": "String", "null": True, "max_length": 40}
    assert post["relations"] == [{"name": "notes", "to": "NotImportedYet", "lazy": "selectin"}]
    assert post["indexes"] == [
        {"fields": ["slug"], "unique": True},
        {"name": "by_slug", "fields": ["slug", "id"], "unique": False},
    ]
    links = flask.get("model:links")
    assert (links["source"], links["fields"][0]["references"]) == (flask.at("links"), "post.id")


def test_fastapi(fastapi):
    save = fastapi.get("route:PUT /v1/items/{id}")
    assert save["source"] == fastapi.at("save")
    assert save["dependencies"] == ["api.main.user", "api.main.session"]
    assert fastapi.get("route:GET /admin/status")["source"] == fastapi.at("status")
    names = [id.rpartition(".")[2] for id in fastapi.ids(kind="middleware")]
    assert names == ["CORSMiddleware", "stamp", "GZipMiddleware"]
    session = fastapi.get("dependency:api.main.session")
    assert session["source"] == fastapi.at("session")
    assert session["routes"] == ["route:PUT /v1/items/{id}", "route:WEBSOCKET /v1/items/live"]
    assert session["overridden_by"].startswith("api.main.fake_session ")
    region = fastapi.get("setting:region")
    assert (region["value"], region["source"]) == ("north", fastapi.at("region"))


@pytest.mark.parametrize(
    ("project", "url", "ids"),
    [
        ("django", "/api/orders/7/?x=1", ["route:POST /api/orders/<int:pk>/"]),
        ("django", "/api/orders/7/8/", []),
        ("django", "/api/orders/7?x=1", ["route:POST /api/orders/<int:pk>/"]),
        ("flask", "/v1/posts/3/", ["route:DELETE /v1/posts/<int:id>"]),
        ("django", "/receipt/2020.pdf", [r"route:ANY /receipt/(?P<year>[0-9]{4})\.pdf"]),
        ("flask", "/v1/posts/3", ["route:DELETE /v1/posts/<int:id>"]),
        ("fastapi", "/files/a/b.css", ["route:ANY /files/{path:path}"]),
    ],
)
def test_a_url_finds_its_route(request, project, url, ids):
    assert request.getfixturevalue(project).ids(query=url) == ids


@pytest.mark.parametrize("name", ["django", "flask", "fastapi"])
def test_no_secret_reaches_the_disk(request, name):
    stored = request.getfixturevalue(name).stored()
    assert "[redacted]" in stored
    assert [secret for secret in SECRETS if secret in stored] == []


def test_a_search_cannot_confirm_a_secret_that_the_writer_did_not_know(django, monkeypatch):
    assert django.ids(query="hello-7f3k") == ["setting:GREETING"]
    monkeypatch.setenv("SHOP_PASSWORD", "hello-7f3k9q2x")
    assert django.ids(query="hello-7f3k") == []
    assert django.ids(query="greeting [redacted]") == ["setting:GREETING"]


def test_pages_are_small_and_lose_nothing(django):
    ids = []
    while not ids or len(ids) < 400:
        reply = django.call("search", query="BULK", limit=1000, offset=len(ids))
        ids += [entry["id"] for entry in reply["entries"]]
        assert len(json.dumps(reply)) < 16_000
        assert len(ids) == 400 or reply["note"].endswith(f"offset {len(ids)}.")
    assert ids == [f"route:ANY /bulk/{number}" for number in range(400)]
    text, reply = "", {"note": ""}
    while "note" in reply:
        reply = django.call("get", id="setting:COUNTRIES", offset=len(text))
        assert len(json.dumps(reply)) < 16_000
        text += reply["part"]
    assert json.loads(text)["value"] == [f'país "{number}"' for number in range(3000)]


def test_the_projects_own_entries_come_before_a_librarys(fastapi):
    own = ["source" in entry for entry in fastapi.call("search", kind="route")["entries"]]
    assert own == sorted(own, reverse=True)
    assert (own[0], own[-1]) == (True, False)


def test_an_entry_answers_to_the_end_of_its_id(django):
    assert django.get("Order")["id"] == "model:mall.Order"
    assert django.get("/bulk/7")["id"] == "route:ANY /bulk/7"


def test_a_miss_says_what_there_is(django):
    assert "route (404)" in django.call("search", query="zebra")["note"]
    with pytest.raises(Failure, match=r"Did you mean model:mall\.Order\?"):
        django.get("model:mall.Ordr")
    with pytest.raises(Failure, match="Known apps: mall"):
        django.call("search", app="other")


def test_text_copied_from_a_redacted_reply_finds_its_entry(django):
    assert django.ids(query="/api/orders/[redacted]/") == ["route:POST /api/orders/<int:pk>/"]
    assert django.ids(query="redis://me:[redacted]@cache/0") == ["setting:BROKER"]
    assert django.ids(query="django.middleware.[redacted].GZip", kind="setting") == ["setting:MIDDLEWARE"]


def test_a_search_shows_the_class_names_in_a_setting_that_sounds_secret(django):
    (found,) = django.call("search", query="PASSWORD_HASHERS")["entries"]
    assert found["summary"] == json.dumps(django.get(found["id"])["value"])[:200]
    assert ".PBKDF2PasswordHasher" in found["summary"]
    assert "[redacted]" not in found["summary"]
