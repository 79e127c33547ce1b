"""Small apps that use the harder ways of wiring. A line that a test expects ends in `# at: NAME`."""

import re
import textwrap

from manydoor import App

SECRETS = ["plain-key-4f1c9a", "db-pass-77ab31", "url-pass-90cd12", "object-pass-5e5e", "old-key-31337a"]

DJANGO = {
    "manage.py": 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "mall.settings")',
    "mall/__init__.py": "",
    "mall/layers.py": "def timing(get_response):  # at: timing\n    return get_response",
    "mall/base.py": "PAGE_SIZE = 25  # at: inherited",
    "mall/settings.py": """
        from django.utils.functional import SimpleLazyObject
        from .base import *

        class Vault:
            def __repr__(self):
                return "Vault(object-pass-5e5e)"

        SECRET_KEY = STRIPE_KEY = "plain-key-4f1c9a"
        SECRET_KEY_FALLBACKS = ["old-key-31337a"]
        DATABASES = {  # at: databases
            "default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "x", "PASSWORD": "db-pass-77ab31"}
        }
        GREETING = "hello-7f3k9q2x"
        BROKER = "redis://me:url-pass-90cd12@cache/0"
        VAULT, LAZY, NAN = Vault(), SimpleLazyObject(lambda: 1 / 0), float("nan")
        LOOP = []
        LOOP.append(LOOP)
        COUNTRIES = [f'país "{number}"' for number in range(3000)]
        ROOT_URLCONF = "mall.urls"
        INSTALLED_APPS = ["django.contrib.contenttypes", "django.contrib.auth", "mall"]
        MIDDLEWARE = ["django.middleware.gzip.GZipMiddleware", "mall.layers.timing"]
    """,
    "mall/models.py": """
        from django.db import models
        from django.db.models.signals import post_save
        from django.dispatch import Signal, receiver

        paid = Signal()

        class Tag(models.Model):
            pass

        class Order(models.Model):  # at: order
            code = models.CharField(max_length=8, unique=True)
            password = models.TextField(null=True)
            parent = models.ForeignKey("self", models.PROTECT, related_name="parts")
            tags = models.ManyToManyField(Tag)

            class Meta:
                indexes = [models.Index(fields=["parent", "code"], name="by_parent")]

        @receiver(post_save, sender=Order)
        @receiver(paid)
        def notify(**kwargs):  # at: notify
            pass
    """,
    "mall/urls.py": """
        from django.contrib.auth.decorators import login_required
        from django.urls import include, path, re_path
        from django.views import View
        from .layers import timing

        def careless(view):
            def wrapper(*args, **kwargs):
                return view(*args, **kwargs)
            return wrapper

        @login_required
        @careless
        def receipt(request):  # at: receipt
            pass

        class Orders(View):  # at: orders
            def post(self, request):  # at: post
                pass

        inner = [path("orders/<int:pk>/", login_required(Orders.as_view()), name="order")]
        urlpatterns = [
            path("api/", include((inner, "api"))),
            re_path(r"^receipt/(?P<year>[0-9]{4})\\.pdf$", receipt),
            path("twice", receipt),
            path("twice", timing),
            *(path(f"bulk/{number}", receipt) for number in range(400)),
        ]
    """,
}

FLASK = {
    "manydoor.toml": '[plugins.app]\nboot = "site_:create_app()"',
    "tables.py": """
        from sqlalchemy import Column, ForeignKey, Index, Integer, String, Table
        from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

        class Base(DeclarativeBase):
            pass

        links = Table("links", Base.metadata, Column("post_id", Integer, ForeignKey("post.id")))  # at: links

        class Post(Base):  # at: post-model
            __tablename__ = "post"
            __table_args__ = (Index("by_slug", "slug", "id"),)
            id: Mapped[int] = mapped_column(primary_key=True)
            slug: Mapped[str | None] = mapped_column(String(40), unique=True)
            notes: Mapped[list["NotImportedYet"]] = relationship(lazy="selectin")
    """,
    "site_.py": """
        import tables
        from flask import Blueprint, Flask
        from flask.views import MethodView
        from werkzeug.middleware.proxy_fix import ProxyFix

        outer, inner = Blueprint("v1", __name__, url_prefix="/v1"), Blueprint("posts", __name__)

        class Posts(MethodView):  # at: posts
            def delete(self, id):
                pass

        @inner.before_request
        def check():  # at: check
            pass

        inner.add_url_rule("/<int:id>", view_func=Posts.as_view("one"))
        outer.register_blueprint(inner, url_prefix="/posts")

        def create_app():
            app = Flask("blog")
            app.config.update(SECRET_KEY="plain-key-4f1c9a", PER_PAGE=0)
            app.register_blueprint(outer)
            app.wsgi_app = ProxyFix(app.wsgi_app)

            @app.get("/")
            def home():  # at: home
                pass

            return app
    """,
}

FASTAPI = {
    "manydoor.toml": '[plugins.app]\nboot = "api.main:app"',
    "src/api/config.py": """
        from functools import cache
        from pydantic import SecretStr
        from pydantic_settings import BaseSettings

        class Settings(BaseSettings):
            region: str = "north"  # at: region
            vault: SecretStr = SecretStr("object-pass-5e5e")
            database: str = "postgresql://me:url-pass-90cd12@db/shop"

        get_settings = cache(Settings)
        get_settings()
    """,
    "src/api/main.py": """
        import api.config
        from fastapi import APIRouter, Depends, FastAPI
        from fastapi.middleware.cors import CORSMiddleware
        from fastapi.middleware.gzip import GZipMiddleware
        from fastapi.staticfiles import StaticFiles
        from starlette.endpoints import HTTPEndpoint

        def session():  # at: session
            yield

        def fake_session():
            yield

        def user(db=Depends(session)):
            pass

        items, v1, admin, core = APIRouter(prefix="/items"), APIRouter(), FastAPI(), FastAPI(title="api")

        @items.put("/{id}")
        async def save(id: int, db=Depends(session)):  # at: save
            pass

        @items.websocket("/live")
        async def live(socket):
            pass

        class Status(HTTPEndpoint):  # at: status
            def get(self, request):
                pass

        admin.add_route("/status", Status)
        v1.include_router(items)
        core.include_router(v1, prefix="/v1", dependencies=[Depends(user)])
        core.mount("/admin", admin)
        core.mount("/files", StaticFiles(directory="."))
        core.add_middleware(GZipMiddleware)
        core.dependency_overrides[session] = fake_session

        @core.middleware("http")
        async def stamp(request, call_next):  # at: stamp
            pass

        app = CORSMiddleware(core)
    """,
}


def timed_out_at(place, attempt):
    """Return the reply of an attempt whose time limit came at a line. A busy machine needs a longer limit."""
    for seconds in (0.4, 2, 10, 40):
        reply = attempt(seconds)
        if reply["error"].get("source") == place:
            break
    assert (reply["error"]["type"], reply["error"].get("source")) == ("Timeout", place)
    return reply


class Project:
    def __init__(self, root, files=None):
        self.root = root
        for name, text in (files or {}).items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(textwrap.dedent(text), encoding="utf-8")

    def call(self, tool, **arguments):
        with App(self.root) as app:
            return app.call(f"app_{tool}", arguments)

    def get(self, id):
        return self.call("get", id=id)["entry"]

    def ids(self, **arguments):
        return [entry["id"] for entry in self.call("search", **arguments)["entries"]]

    def at(self, name):
        (place,) = (
            f"{file.relative_to(self.root).as_posix()}:{number}"
            for file in self.root.rglob("*.py")
            for number, line in enumerate(file.read_text(encoding="utf-8").splitlines(), 1)
            if re.search(f"# at: {name}$", line)
        )
        return place

    def stored(self):
        return "".join(file.read_text() for file in self.root.glob(".manydoor/app/*"))
