import pytest

from tests.plugins.app.projects import Project
from tests.plugins.profiler.recorded import python

FILES = {
    "manydoor.toml": "",
    "mall/__init__.py": "",
    "mall/settings.py": """
        import os
        ROOT_URLCONF, SECRET_KEY, ALLOWED_HOSTS = "mall.urls", "x", ["*"]
        MIDDLEWARE = ["manydoor_profiler.DjangoMiddleware"]
        STORE = "sqlite"  # @default
        if os.getenv("DB") == "postgres":
            STORE = os.getenv("DB")  # @postgres
        elif os.getenv("DB") == "mysql":
            STORE = os.getenv("DB")
        if bool(os.getenv("MAIL_PASSWORD")):
            MAIL = {"by": "smtp"}  # @smtp
        else:
            MAIL = {"by": "console"}
    """,
    "mall/urls.py": r"""
        from django.urls import include, path, re_path
        def page(request): ...
        pages = [re_path(r"^((?:[\w\-]+/)*)$", page)]
        urlpatterns = [re_path(r"^old-", page), path("<int:year>/", include(pages)), path("", include(pages))]
    """,
    "test_it.py": """
        import django.test, unittest
        class A(unittest.TestCase):
            def test_it(self):
                django.setup()
                with django.test.override_settings(DEBUG=True):
                    django.test.Client().get("/no.where")
    """,
}
SETTINGS = {"DJANGO_SETTINGS_MODULE": "mall.settings"}
SERVE = ("-c", "from django.core.wsgi import *; get_wsgi_application()")


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, FILES)


def line_of(project, setting):
    file, line = project.get(f"setting:{setting}")["source"].split(":")
    return (project.root / file).read_text().splitlines()[int(line) - 1]


def test_a_refresh_boots_as_the_server_did(project, monkeypatch):
    python(project.root, *SERVE, **SETTINGS, DB="postgres")
    monkeypatch.setenv("MAIL_PASSWORD", "opensesame")
    monkeypatch.setenv("DB", "mysql")
    assert project.call("refresh")["note"] == (
        "This boot had the environment of the app's last server, and ignored your DB, MAIL_PASSWORD. "
        "To override the server's, use `env` in [plugins.app]."
    )
    assert project.get("setting:STORE")["value"] == "postgres"
    assert line_of(project, "STORE").endswith("@postgres")
    assert project.ids(query="/breads/rye/")[-1] == r"route:ANY /((?:[\w\-]+/)*)"
    assert project.ids(query="/old-a.b/c.d") == ["route:ANY /old-"]
    assert project.ids(query="/a.b/c.d/") == []


@pytest.mark.slow
def test_the_servers_settings_stay_if_a_secret_shaped_them(project):
    python(project.root, *SERVE, **SETTINGS, MAIL_PASSWORD="opensesame")
    python(project.root, "-m", "unittest", **SETTINGS, PYTHONPATH="")
    assert "without its MAIL_PASSWORD gave others for: MAIL." in project.call("refresh")["snapshot"]["note"]
    assert project.get("setting:MAIL")["value"] == {"by": "smtp"}
    assert line_of(project, "MAIL").endswith("@smtp")
    assert line_of(project, "STORE").endswith("@default")
    assert "opensesame" not in str(project.stored())


@pytest.mark.slow
def test_a_test_runs_snapshot_says_so(project):
    python(project.root, "-m", "unittest", **SETTINGS, PYTHONPATH="")
    assert "A test run took this" in project.call("search")["snapshot"]["note"]
