"""A FastAPI app and a Flask app on one SQLAlchemy database. A comment names each line that a test expects."""

import json
import sys

import flask
import flask.views
from fastapi import APIRouter, Depends, FastAPI, HTTPException
from fastapi.responses import JSONResponse
from fastapi.testclient import TestClient
from pydantic import BaseModel, ConfigDict, field_validator
from sqlalchemy import Column, ForeignKey, Integer, String, create_engine, orm, pool, select

Base = orm.declarative_base()
engine = create_engine("sqlite://", poolclass=pool.StaticPool, connect_args={"check_same_thread": False})


class City(Base):
    __tablename__ = "city"
    id = Column(Integer, primary_key=True)
    history = orm.deferred(Column(String))


class Author(Base):
    __tablename__ = "author"
    id = Column(Integer, primary_key=True)
    city_id = Column(ForeignKey("city.id"))
    city = orm.relationship(City)
    books = orm.relationship("Book", back_populates="author")


class Book(Base):
    __tablename__ = "book"
    id = Column(Integer, primary_key=True)
    author_id = Column(ForeignKey("author.id"))
    author = orm.relationship(Author, back_populates="books")


def load(model, cure="", **options):
    """Return all rows, with the cure that a test sends."""
    statement = select(model).options(eval(cure, {**vars(orm), **globals()})) if cure else select(model)
    session = orm.Session(engine, **options)
    sessions.append(session)
    return session.execute(statement).scalars().all()  # at: origin


class Out(BaseModel):
    model_config = ConfigDict(from_attributes=True)
    id: int


class AuthorOut(Out):
    city: Out  # at: AuthorOut.city


class BookOut(Out):
    author: AuthorOut  # at: BookOut.author


class Titled(Out):
    title: str  # at: Titled.title


class Line(BaseModel):
    model_config = ConfigDict(extra="forbid")
    quantity: int  # at: Line.quantity
    code: str

    @field_validator("code")
    @classmethod
    def known(cls, code):
        raise ValueError(f"{code} is unknown")  # at: Line.known


class Order(BaseModel):
    lines: list[Line]


def staff_only():
    raise HTTPException(403, "staff only")  # at: staff_only


router = APIRouter(prefix="/books")


@router.get("", response_model=list[BookOut])  # at: books
def books(cure: str = ""):
    return load(Book, cure)


@router.get("/titles", response_model=list[Titled])
def titles():
    return load(Book)


@router.get("/counts")
def counts(cure: str = ""):
    return [len(author.books) for author in load(Author, cure)]  # at: counts


@router.get("/histories")
def histories(cure: str = ""):
    return [city.history for city in load(City, cure)]


@router.get("/committed")
def committed(cure: str = ""):
    rows = load(Book, expire_on_commit=not cure)
    sessions[-1].commit()
    return [book.author_id for book in rows]


@router.post("/orders")
def order(
    order: Order,
    limit: int = 1,  # at: limit
):
    return {}


@router.get("/staff", dependencies=[Depends(staff_only)])
def staff():
    return {}


@router.get("/by-hand")
async def by_hand():
    return JSONResponse({}, 409)  # at: by hand


api, tenant_api = FastAPI(), FastAPI()
api.include_router(router, prefix="/api")
tenant_api.include_router(router, prefix="/v2")
api.mount("/api/tenants/{tenant}", tenant_api)

site = flask.Flask(__name__, template_folder=".")
pages = flask.Blueprint("pages", __name__, url_prefix="/pages")


class Shelf(flask.views.MethodView):
    def get(self):  # at: Shelf.get
        return flask.render_template("shelf.html", books=load(Book, flask.request.args.get("cure")))

    def post(self):
        if "title" in flask.request.json:
            return {"error": "title is taken"}, 400
        return {"error": "title is missing"}, 400  # at: tuple

    def delete(self):
        flask.abort(403)  # at: abort

    def put(self):
        return {}["missing"]  # at: KeyError


pages.add_url_rule("/shelf", view_func=Shelf.as_view("shelf"))
site.register_blueprint(pages)

with open("shelf.html", "w") as template:
    template.write("{% for book in books %}\n{{ book.author.id }}\n{% endfor %}")
Base.metadata.create_all(engine)
sessions = [orm.Session(engine)]
sessions[0].add_all(Book(author=Author(city=City())) for _ in range(4))
sessions[0].commit()

for method, url, body in json.load(sys.stdin):
    headers = {"content-type": "application/json"}
    if url.startswith("/api"):
        TestClient(api, raise_server_exceptions=False).request(method, url, content=body, headers=headers)
    else:
        site.test_client().open(url, method=method, data=body, headers=headers, buffered=True)
