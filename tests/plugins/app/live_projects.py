"""Small apps with rows in their databases. A line that a test expects ends in `# at: NAME`."""

TOKEN = "c0ffee5eed0123456789abcd"
HASH = "$argon2id$v=19$m=65536,t=3,p=4$c2FsdHNhbHQ$aGFzaGhhc2g"
SECRETS = [TOKEN, HASH, "plain-key-4f1c9a", "db-pass-77ab31", "url/pass-90cd12", "unused-key-8d2e61f7b3"]

DJANGO = {
    "manage.py": 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "club.settings")',
    "club/__init__.py": "",
    "club/__main__.py": "open('ran', 'w')\ndef main(): ...  # at: main",
    "club/settings.py": """
        import os
        SECRET_KEY = "plain-key-4f1c9a"  # at: key
        if not os.getenv("CLUB_LIVE"):
            SIZE = 1  # at: size
        else:
            SIZE = 2
        DATABASES = {
            "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db", "PASSWORD": "db-pass-77ab31"}
        }
        BROKER = "redis://me:url%2Fpass-90cd12@cache/0"
        ROOT_URLCONF = "club.urls"
        INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "club", "annex"]
    """,
    "club/production.py": """
        MAPS_KEY = env("MAPS_KEY", default="unused-key-8d2e61f7b3")

        def check(request):
            token = request.headers["Authorization"]
    """,
    "club/urls.py": "urlpatterns = []",
    "club/models.py": """
        import functools
        from django.db import models

        class Named(models.Model):
            name = models.TextField()  # at: name

            class Meta:
                abstract = True

        class Group(Named):  # at: group
            pass

        class Room(models.Model):
            pass

        class Member(Named):  # at: member
            group = models.ForeignKey(Group, models.CASCADE)
            password = models.TextField()
            key = models.TextField()

            @property
            def title(self):  # at: title
                "The name in capitals."
                return 1 / 0  # at: division

            @title.setter
            def title(self, value): ...

            @classmethod
            @functools.cache
            def cached(cls, size: int = 2) -> str: ...  # at: cached
    """,
    "club/unimported.py": """
        from django.views import View
        from .bases import *
        open("ran", "w")

        class Left(Base): ...

        class Right(Base):
            def greet(self): ...  # at: greet

        class Both(Left, Right, View): ...
    """,
    "club/bases.py": "class Base:\n    def greet(self): ...",
    "club/management/commands/expire.py": """
        from django.core.management import BaseCommand
        open("ran", "w")

        class Command(BaseCommand):  # at: expire
            help = "End old memberships."
    """,
    "club/tasks.py": """
        from celery import Task, shared_task
        from . import chores
        from .chores import sweep as tidy

        @shared_task
        def remind(): ...  # at: remind

        @shared_task(name="billing.charge", bind=True)
        def charge(self): ...  # at: charge

        class Export(Task):  # at: export
            def run(self): ...

        def plain(queue, kind):
            queue.enqueue(tidy)
            queue.enqueue_in(5, chores.dust)
            queue.enqueue(f"club.reports.{kind}")
            queue.enqueue(kind)
    """,
    "club/chores.py": "def sweep(): ...  # at: sweep\ndef dust(): ...  # at: dust\ndef idle(): ...",
    "club/reports.py": "def yearly(): ...  # at: yearly\ndef _total(): ...",
    "annex/__init__.py": "",
    "annex/models.py": "from django.db import models\nclass Room(models.Model): ...",
}

FILL_DJANGO = f"""
with connection.schema_editor() as editor:
    editor.create_model(Group)
    editor.create_model(Member)
group = Group.objects.create(name="chess")
Member.objects.bulk_create(
    Member(name=f"m{{n}}", group=group, password={HASH!r}, key={TOKEN!r} if n else "home_page_banner_text")
    for n in range(30)
)
"""

_TABLES = f"""
    import sqlite3
    from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

    class Base(DeclarativeBase): ...

    class User(Base):
        __tablename__ = "user"
        id: Mapped[int] = mapped_column(primary_key=True)
        name: Mapped[str]
        token: Mapped[str]

    sqlite3.connect("db").executescript(
        "create table if not exists user (id integer primary key, name, token);"
        "replace into user values (1, 'ann', '{TOKEN}')"
    )
"""

FLASK = {
    ".flaskenv": "FLASK_APP=site_.py\nGREETING=hello",
    "tables.py": _TABLES,
    "site_.py": """
        import os, tables
        from flask import Flask
        from sqlalchemy import create_engine

        engine = create_engine("sqlite:///db")
        app = Flask("blog")
        app.config.update(SECRET_KEY="plain-key-4f1c9a", GREETING=os.environ["GREETING"])
        app.shell_context_processor(lambda: {"answer": 42})

        @app.cli.group()
        def users(): ...

        @users.command("add")
        def add_user():  # at: add
            "Make a user."
    """,
}

FASTAPI = {
    "tables.py": _TABLES,
    "config.py": "from pydantic import SecretStr\nVAULT = SecretStr('db-pass-77ab31')",
    "main.py": """
        import asyncio, config, tables
        from fastapi import FastAPI
        from sqlalchemy.ext.asyncio import create_async_engine

        engine = create_async_engine("sqlite+aiosqlite:///db")
        api = FastAPI()

        async def wait():
            await asyncio.sleep(60)  # at: wait
    """,
}
