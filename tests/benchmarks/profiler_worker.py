"""One contender of the profiler benchmark, in a process of its own because recorders hook in globally.

Run in a copy of the Django shop. For each line `PATH COUNT` on stdin it makes those requests and prints the
CPU seconds of all the process's threads since its last answer, and the queries recorded.
"""

import io
import os
import runpy
import sys
import time
from pathlib import Path

from django.conf import settings
from django.core.wsgi import get_wsgi_application


def start_sentry():
    import sentry_sdk
    from sentry_sdk.integrations.django import DjangoIntegration
    from sentry_sdk.transport import Transport

    sourced = []

    class Nowhere(Transport):
        def capture_envelope(self, envelope):
            sourced.append(envelope.serialize().count(b'"code.line.number"'))

    sentry_sdk.init(
        dsn="http://key@127.0.0.1/1",
        transport=Nowhere,
        traces_sample_rate=1.0,
        enable_backpressure_handling=False,
        db_query_source_threshold_ms=0,
        integrations=[DjangoIntegration()],
        auto_enabling_integrations=False,
    )
    return sentry_sdk.flush, lambda: sum(sourced)


def stored_queries():
    import sqlite3
    from contextlib import closing

    with closing(sqlite3.connect(".manydoor/profiler/profiles.db")) as db:
        return db.execute("SELECT sum(queries) FROM profiles").fetchone()[0]


SLOW_VIEWS = """
from django.db import models
from django.http import JsonResponse
from shop.models import Book

class Item(models.Model):
    name = models.TextField()

    class Meta:
        app_label = "shop"

def compute(request):
    return JsonResponse({"total": sum(len(str(number)) for number in range(1_000_000))})

def rows(request, times):
    return JsonResponse({"rows": sum(len(Item.objects.all()) for _ in range(times))})

def raw_rows(request, times):
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 300) SELECT i AS id FROM n"
    return JsonResponse({"rows": sum(len(Book.objects.raw(many)) for _ in range(times))})

def authors(request, times):
    return JsonResponse({"names": [book.author.name for _ in range(times) for book in Book.objects.all()]})
"""


def add_slow_views():
    from django.db import connection
    from django.urls import path
    from shop.urls import urlpatterns

    # In the project's folder, so that samples are charged to its lines as they would be in use.
    Path("slow_views.py").write_text(SLOW_VIEWS)
    views = runpy.run_path("slow_views.py")
    item = views["Item"]
    with connection.schema_editor() as editor:
        editor.create_model(item)
    item.objects.bulk_create(item(name=f"Item {number}") for number in range(300))
    urlpatterns += [
        path("compute", views["compute"]),
        path("rows/<int:times>", views["rows"]),
        path("raw-rows/<int:times>", views["raw_rows"]),
        path("authors/<int:times>", views["authors"]),
    ]


def main(contender):
    sys.path.insert(0, os.getcwd())
    os.environ["DJANGO_SETTINGS_MODULE"] = "shop.settings"
    settings.LOGGING = {}
    settings.DATABASES["default"]["CONN_MAX_AGE"] = None
    flush, recorded = (lambda: None), stored_queries
    if contender != "manydoor":
        settings.MIDDLEWARE.remove("manydoor_profiler.DjangoMiddleware")
        flush, recorded = start_sentry() if contender == "sentry" else (flush, int)
    application = get_wsgi_application()
    add_slow_views()

    def start_response(status, headers, *_):
        assert status == "200 OK", status

    # A recorder's thread may go on after the response, and that time counts towards the next batch.
    cpu = time.process_time()
    for line in sys.stdin:
        path, count = line.split()
        environ = {
            "REQUEST_METHOD": "GET",
            "PATH_INFO": path,
            "SERVER_NAME": "127.0.0.1",
            "SERVER_PORT": "8000",
            "REMOTE_ADDR": "127.0.0.1",
            "HTTP_HOST": "127.0.0.1:8000",
            "HTTP_ACCEPT": "text/html,application/json;q=0.9",
            "HTTP_USER_AGENT": "Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/140.0",
            "wsgi.url_scheme": "http",
        }
        for number in range(int(count)):
            # No two requests are alike, so nothing is answered from a cache of whole requests.
            unique = {
                "QUERY_STRING": f"page={cpu}{number}",
                "HTTP_COOKIE": f"sessionid={os.urandom(16).hex()}",
            }
            response = application({**environ, **unique, "wsgi.input": io.BytesIO()}, start_response)
            b"".join(response)
            response.close()
        flush()
        print(time.process_time() - cpu, recorded(), flush=True)
        cpu = time.process_time()


if __name__ == "__main__":
    main(sys.argv[1])
