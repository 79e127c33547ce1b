"""A Django project with DRF, Ninja and the admin. A comment names each line that a test expects."""

# Django must be configured before its models are imported.
# ruff: noqa: E402

import json
import logging
import sys

import django
from django.conf import settings

settings.configure(
    SECRET_KEY="not a secret",
    ALLOWED_HOSTS=["*"],
    ROOT_URLCONF="__main__",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.admin"],
    MIDDLEWARE=["django.middleware.csrf.CsrfViewMiddleware", "__main__.sign_in"],
    TEMPLATES=[
        {"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["."], "APP_DIRS": True}
    ],
    REST_FRAMEWORK={"DEFAULT_AUTHENTICATION_CLASSES": []},
    STATIC_URL="/static/",
)
django.setup()

from django import forms
from django.contrib import admin
from django.contrib.auth.decorators import login_required
from django.contrib.auth.models import AnonymousUser, User
from django.db import connection, models
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.test import Client
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.generic import ListView
from ninja import NinjaAPI, Schema
from rest_framework import permissions, serializers, throttling, viewsets
from rest_framework.decorators import api_view, throttle_classes


def sign_in(get_response):
    def middleware(request):
        is_admin = request.path.startswith("/admin")
        request.user = User(is_staff=True, is_superuser=True) if is_admin else AnonymousUser()
        return get_response(request)

    return middleware


class Model(models.Model):
    name = models.TextField(default="x")

    class Meta:
        abstract = True
        app_label = "auth"


class City(Model):
    pass


class Tag(Model):
    pass


class Author(Model):
    city = models.ForeignKey(City, models.CASCADE)


class Book(Model):
    author = models.ForeignKey(Author, models.CASCADE, related_name="books")
    tags = models.ManyToManyField(Tag)


def cured(request, queryset):
    """Apply the cure that a test sends."""
    cure = request.GET.get("cure")
    return eval(f"queryset.{cure}", {"queryset": queryset, "Count": models.Count}) if cure else queryset


def without_wraps(view):
    def wrapper(request, *args, **kwargs):
        return view(request, *args, **kwargs)

    return wrapper


@without_wraps  # at: cities
def cities(request):
    books = Book.objects.select_related("author")  # at: cities origin
    return HttpResponse([book.author.city.name for book in cured(request, books)])  # at: cities loop


def streamed(request):
    return HttpResponse([book.author.name for book in cured(request, Book.objects.all()).iterator()])


def nested(request):
    authors = cured(request, Author.objects.all())  # at: nested origin
    return HttpResponse(
        [tag.name for author in authors for book in author.books.all() for tag in book.tags.all()]
    )


def batches(request):
    """Load 64 rows twice from one line, and follow a relation only the second time."""
    names = []
    for is_last in (False, True):
        books = Book.objects.extra(tables=[Author._meta.db_table, Tag._meta.db_table])  # at: batches origin
        names += [book.author.name for book in cured(request, books) if is_last]
    return HttpResponse(names)


def counts(request):
    authors = cured(request, Author.objects.all())
    return HttpResponse([getattr(author, "books__count", None) or author.books.count() for author in authors])


def filtered(request):
    return HttpResponse([len(author.books.filter(name="x")) for author in Author.objects.all()])


def deferred(request):
    return HttpResponse([book.name for book in Book.objects.only("id")])


def missing(request):
    get_object_or_404(Book, pk=99)  # at: missing


def error(status):
    return HttpResponse(status=status)


def by_hand(request):
    return error(409)  # at: by hand


def logs(request):
    try:
        return 1 / 0  # at: logged
    except ZeroDivisionError:
        logging.getLogger("site").exception("no luck")
    return HttpResponse()


def swallows(request):
    try:
        {}["expected"]
    except KeyError:
        return forgiving()


def forgiving():
    try:
        {}["unexpected"]  # at: swallowed
    except Exception:
        return HttpResponse()


@login_required  # at: private
def private(request):
    return HttpResponse()


class SignUp(forms.Form):
    plan = forms.ChoiceField(choices=[("free", "Free")])  # at: plan
    code = forms.CharField()

    def clean_code(self):
        raise forms.ValidationError(f"{self.cleaned_data['code'].upper()} is taken")  # at: code


@csrf_exempt
def sign_up(request):
    return HttpResponse(SignUp(request.POST).is_valid())


class BookList(ListView):  # at: BookList
    template_name = "books.html"

    def get_queryset(self):
        return cured(self.request, Book.objects.all())  # at: BookList origin


class AuthorSerializer(serializers.ModelSerializer):
    city = serializers.CharField(source="city.name")  # at: AuthorSerializer.city

    class Meta:
        model = Author
        fields = ("city",)


class BookSerializer(serializers.ModelSerializer):
    author = AuthorSerializer()  # at: BookSerializer.author

    class Meta:
        model = Book
        fields = (
            "author",
            "tags",  # at: BookSerializer.tags
        )

    def validate_tags(self, tags):
        raise serializers.ValidationError("no tags today")  # at: validate_tags


class NoDeleting(permissions.BasePermission):
    def has_permission(self, request, view):
        if request.method == "DELETE":  # noqa: SIM103
            return False  # at: NoDeleting
        return True


class Books(viewsets.ModelViewSet):  # at: Books
    serializer_class = BookSerializer
    permission_classes = (NoDeleting,)

    def get_queryset(self):  # at: Books.get_queryset
        return cured(self.request, Book.objects.all())


class BrokenSerializer(serializers.Serializer):
    title = serializers.CharField()  # at: BrokenSerializer.title


class Broken(viewsets.ModelViewSet):
    queryset = Book.objects.all()
    serializer_class = BrokenSerializer


class Never(throttling.BaseThrottle):  # at: Never
    def allow_request(self, request, view):
        return False


@api_view(["GET"])  # at: throttled
@throttle_classes([Never])
def throttled(request):
    return HttpResponse()


api = NinjaAPI()


class AuthorOut(Schema):
    name: str


class BookOut(Schema):
    author: AuthorOut  # at: BookOut.author


class BookIn(Schema):
    pages: int  # at: BookIn.pages


@api.get("/books", response=list[BookOut])  # at: ninja_books
def ninja_books(request):
    return cured(request, Book.objects.all())


@api.post("/books")
def ninja_add(request, book: BookIn):
    return {}


class BookAdmin(admin.ModelAdmin):  # at: BookAdmin
    list_display = ("name", "city")
    list_select_related = ("author",)

    def city(self, book):
        return book.author.city.name  # at: BookAdmin.city


admin.site.register(Book, BookAdmin)
VIEWS = (
    streamed,
    nested,
    batches,
    counts,
    filtered,
    deferred,
    missing,
    by_hand,
    logs,
    swallows,
    private,
    sign_up,
)
urlpatterns = [
    path("cities", cities),
    *(path(view.__name__, view) for view in VIEWS),
    path("list", BookList.as_view()),
    path("drf", Books.as_view({"get": "list", "post": "create", "delete": "destroy"})),
    path("drf/<int:pk>", Books.as_view({"get": "retrieve"})),
    path("broken", Broken.as_view({"get": "list"})),
    path("throttled", throttled),
    path("ninja/", api.urls),
    path("admin/", admin.site.urls),
]

with open("books.html", "w") as template:
    template.write("{% for book in object_list %}\n{{ book.author.name }}\n{% endfor %}")
with connection.schema_editor() as editor:
    for model in (City, Tag, Author, Book):
        editor.create_model(model)
for _ in range(4):
    writer = Author.objects.create(city=City.objects.create())
    Book.objects.create(author=writer).tags.add(Tag.objects.create())

client = Client(enforce_csrf_checks=True, raise_request_exception=False)
for method, url, body in json.load(sys.stdin):
    kind = "application/json" if body.startswith("{") else "application/x-www-form-urlencoded"
    client.generic(method, url, body, kind)
