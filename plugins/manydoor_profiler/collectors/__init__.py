"""The built-in collectors, and the libraries that they are for."""

from functools import partial

from manydoor_profiler import Collector
from manydoor_profiler._recording.extensions import add_collector
from manydoor_profiler._recording.imports import when_imported

#: Each collector of this package, and the module that the app must import before it is loaded.
LIBRARY_OF = {
    # Every program
    "trail:Trail": "sys",
    "request:Request": "sys",
    "exception:Exceptions": "sys",
    "swallowed:Swallowed": "sys",
    "memory:Memory": "sys",
    "project:CodeElsewhere": "sys",
    "unrecorded:Unrecorded": "sys",
    "logs:Logs": "logging",
    # Threads and tasks
    "threads:Threads": "threading",
    "threads:Executors": "concurrent.futures.thread",
    "threads:ThreadPools": "multiprocessing.pool",
    "bridges:Anyio": "anyio.to_thread",
    "bridges:Asgiref": "asgiref.sync",
    # Databases
    "sql:DjangoSql": "django.db.backends.base.base",
    "sql:SqlAlchemy": "sqlalchemy",
    "drivers.sqlite:Sqlite": "sqlite3",
    "drivers.sqlite:Aiosqlite": "aiosqlite",
    "drivers.postgresql:Psycopg2": "psycopg2",
    "drivers.postgresql:Psycopg": "psycopg",
    "drivers.postgresql:Asyncpg": "asyncpg",
    "drivers.mysql:PyMysql": "pymysql",
    "redis:Redis": "redis.client",
    "redis:AsyncRedis": "redis.asyncio.client",
    "redis:Cluster": "redis.cluster",
    "redis:AsyncCluster": "redis.asyncio.cluster",
    # Other programs
    "processes:OsSystem": "os",
    "processes:Subprocess": "subprocess",
    "processes:AsyncSubprocess": "asyncio",
    # Other services
    "http:HttpClient": "http.client",
    "http:Aiohttp": "aiohttp.client",
    "http:Urllib": "urllib.request",
    "http:Urllib3": "urllib3",
    "http:Httpx": "httpx",
    "http:Httpx2": "httpx2",
    "django:Cache": "django.core.cache",
    "mail:DjangoMessages": "django.core.mail.message",
    "mail:DjangoBackends": "django.core.mail.backends.base",
    "mail:Smtplib": "smtplib",
    # Web frameworks
    "django:Templates": "django.template.base",
    "template_trail:DjangoTemplateTrail": "django.template.loader_tags",
    "template_trail:JinjaTemplateTrail": "jinja2",
    "exception:DjangoErrors": "django.core.handlers.base",
    "django_refusals:DjangoRefusals": "django.core.handlers.base",
    "django_refusals:DjangoCsrf": "django.middleware.csrf",
    "django_refusals:DjangoForms": "django.forms.forms",
    "django_views:DjangoViews": "django.views.generic.base",
    "django_views:WagtailPages": "wagtail.models",
    "django_relations:DjangoRelations": "django.db.models.query",
    "sqlalchemy_relations:SqlAlchemyRelations": "sqlalchemy.orm",
    "sqlalchemy_transactions:SqlAlchemyTransactions": "sqlalchemy.orm",
    "rest_framework:RestViews": "rest_framework.views",
    "rest_framework:RestThrottles": "rest_framework.throttling",
    "rest_framework:RestSerializers": "rest_framework.serializers",
    "ninja:Ninja": "ninja.main",
    "flask:Flask": "flask.app",
    "flask:FlaskLogin": "flask_login.login_manager",
    "flask:WtForms": "wtforms",
    "starlette:Starlette": "starlette.applications",
}


class BuiltIn(Collector):
    """Loads each built-in collector only when its library is imported, since most programs need few."""

    def install(self) -> None:
        """Wait for each library."""
        for collector, library in LIBRARY_OF.items():
            when_imported(library, partial(add_collector, f"{__name__}.{collector}"))
