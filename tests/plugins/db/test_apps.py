"""The tools in apps that really boot, and the profiler's way to them."""

import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from manydoor import App, Failure
from tests.plugins.app.projects import Project

DJANGO = {
    "manage.py": """
        import os, sys
        os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
        from django.core.management import execute_from_command_line
        execute_from_command_line(sys.argv)
    """,
    "shop/__init__.py": "",
    "shop/settings.py": """
        SECRET_KEY = "x"
        INSTALLED_APPS = ["shop"]
        DATABASES = {
            "archive": {"ENGINE": "django.db.backends.sqlite3", "NAME": "archive.db"},
            "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"},
        }
    """,
    "shop/models.py": """
        from django.db import models

        class Book(models.Model):  # at: book
            id = models.AutoField(primary_key=True)
            title = models.TextField()
            added = models.DateField(null=True)
            isbn = models.TextField(null=True)
            pages = models.IntegerField(null=True)
    """,
    "shop/migrations/__init__.py": "",
    "shop/migrations/0001_initial.py": """
        from django.db import migrations, models

        class Migration(migrations.Migration):
            fields = [
                ("id", models.AutoField(primary_key=True, serialize=False)),
                ("title", models.TextField()),
                ("added", models.DateField(null=True)),
            ]
            operations = [migrations.CreateModel(name="Book", fields=fields)]
    """,
    "shop/migrations/0002_isbn.py": """
        from django.db import migrations, models

        class Migration(migrations.Migration):
            dependencies = [("shop", "0001_initial")]
            field = models.TextField(null=True)
            operations = [migrations.AddField(model_name="book", name="isbn", field=field)]
    """,
    "report.py": """
        import os, time, django
        os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
        django.setup()
        from django.db import connection
        from shop.models import Book

        connection.ensure_connection()
        connection.connection.create_function("pause", 0, lambda: time.sleep(0.7))
        list(Book.objects.extra(select={"wait": "pause()"}).filter(title="private 7").values("wait"))
        connection.cursor().execute("SELECT shop_book.isbn FROM shop_book")
    """,
}
DJANGO_ROWS = """
    CREATE TABLE django_migrations (id integer PRIMARY KEY, app text, name text, applied datetime);
    INSERT INTO django_migrations VALUES (1, 'shop', '0001_initial', '2024-01-01');
    CREATE TABLE shop_book (id integer PRIMARY KEY, title text, added date);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 120000)
    INSERT INTO shop_book SELECT i, 'private ' || i, 'some day' FROM n;
"""

ALEMBIC = {
    "manydoor.toml": '[plugins.app]\nboot = "store:app"\n[plugins.db]\nengine = "store:get_engine()"',
    "store.py": """
        from sqlalchemy.ext.asyncio import create_async_engine
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

        app = None

        class Base(DeclarativeBase):
            pass

        class Item(Base):  # at: item
            __tablename__ = "item"
            id: Mapped[int] = mapped_column(primary_key=True)
            token: Mapped[str | None]

        def get_engine():
            return create_async_engine("sqlite+aiosqlite:///store.db")
    """,
    "backend/alembic.ini": "[alembic]\nscript_location = history",
    "backend/history/env.py": "raise SystemExit(dict(version_table='store_version'))",
    "backend/history/versions/a1_item.py": '"""Add item"""\nrevision, down_revision = "a1", None',
    "backend/history/versions/b2_token.py": """
        '''Add token'''
        revision, down_revision = "b2", "a1"

        def upgrade():
            op.add_column("item", sa.Column("token", sa.String()))
    """,
}


def run_sql(file, script):
    with closing(sqlite3.connect(file)) as connection:
        connection.executescript(script)


def call(project, tool, **arguments):
    with App(project.root) as app:
        return app.call(f"db_{tool}", arguments)


@pytest.fixture(scope="module")
def django(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("django"), DJANGO)
    run_sql(project.root / "shop.db", DJANGO_ROWS)
    return project


@pytest.fixture
def alembic(tmp_path):
    run_sql(tmp_path / "store.db", "CREATE TABLE item (id INTEGER NOT NULL PRIMARY KEY)")
    return Project(tmp_path, ALEMBIC)


def test_a_reply_says_which_database_answered(django):
    reply = call(django, "schema", table="Book")
    assert reply["database"] == {
        "alias": "default",
        "engine": f"SQLite {sqlite3.sqlite_version}",
        "name": str(django.root / "shop.db"),
        "others": ["archive"],
    }
    table = reply["table"]
    assert (table["model"], table["source"]) == ("shop.Book", django.at("book"))
    assert (table["rows_are"], table["rows"]) == ("at least", 100_000)


def test_a_date_that_django_cannot_read_is_not_lost(django):
    assert call(django, "query", sql="SELECT added FROM shop_book LIMIT 1")["rows"] == [{"added": "some day"}]


def test_a_missing_file_is_not_created(django):
    with pytest.raises(Failure, match=r"archive\.db does not exist"):
        call(django, "schema", database="archive")
    assert not (django.root / "archive.db").exists()


def test_the_migrations_of_django(django):
    reply = call(django, "migrations")
    assert reply["unapplied"] == [{"name": "shop.0002_isbn", "file": "shop/migrations/0002_isbn.py"}]
    assert reply["drift"] == ["shop: Add field pages to book"]
    assert reply["missing"] == ["shop_book.isbn", "shop_book.pages"]
    with pytest.raises(
        Failure, match=r"shop/migrations/0002_isbn.py names isbn. Run: python manage.py migrate"
    ):
        call(django, "query", sql="SELECT isbn FROM shop_book")


@pytest.mark.slow
def test_the_migrations_of_alembic(alembic):
    before = (alembic.root / "store.db").read_bytes()
    reply = call(alembic, "migrations")
    assert [migration["name"] for migration in reply["unapplied"]] == ["a1 Add item", "b2 Add token"]
    assert reply["drift"] == ["item: the database lacks the column token"]
    assert "cd backend && alembic upgrade head" in reply["note"]
    assert (alembic.root / "store.db").read_bytes() == before

    run_sql(alembic.root / "store.db", "CREATE TABLE store_version AS SELECT 'a1' AS version_num")
    with pytest.raises(Failure, match=r"backend/history/versions/b2_token\.py names token"):
        call(alembic, "query", sql="SELECT token FROM item")


@pytest.mark.slow
def test_a_verdict_leads_to_the_index_and_to_the_migration(django):
    command = [Path(sys.executable).with_name("manydoor"), "run", "--", sys.executable, "report.py"]
    report = subprocess.run(command, cwd=django.root, capture_output=True, text=True).stderr
    assert "0002_isbn.py names isbn. Is it applied? Check: manydoor tools call db_migrations" in report

    [line] = [line for line in report.splitlines() if "db_explain" in line]
    *_, tool, option, sql = shlex.split(line.partition(": ")[2])
    assert (tool, option, "private" in sql) == ("db_explain", "--sql", False)
    [finding] = call(django, "explain", sql=sql.replace("pause()", "1"))["findings"]
    assert finding["declare"].startswith('models.Index(fields=["title"])')
    assert finding["source"] == django.at("book")
