import asyncio
import json

import psycopg
import pytest

from manydoor import App, Failure
from tests.plugins.app.live_projects import DJANGO, FASTAPI, FILL_DJANGO, FLASK, SECRETS
from tests.plugins.app.projects import Project, timed_out_at
from tests.waiting import ends, eventually


def run(project, code, **arguments):
    with App(project.root) as app:
        reply = app.call("app_eval", {"code": code, **arguments}, approve=True)
    text = json.dumps(reply)
    assert [secret for secret in SECRETS if secret in text] == []
    assert len(text) < 20_000
    return reply


@pytest.fixture(scope="module")
def club(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("club"), DJANGO)
    assert "error" not in run(project, FILL_DJANGO)
    return project


@pytest.fixture
def bare(tmp_path):
    return Project(tmp_path, {"manydoor.toml": '[plugins.app]\nboot = "web:app"', "web.py": "app = print"})


def test_it_needs_approval(bare):
    with pytest.raises(Failure, match="needs approval"):
        bare.call("eval", code="open('ran', 'w')")
    assert not (bare.root / "ran").exists()


def test_rows_are_bounded_and_repeated_queries_are_folded(club):
    reply = run(club, "names = [m.group.name for m in Member.objects.all()]\nMember.objects.order_by('id')")
    first, second, *others, more = reply["value"]
    assert (first["name"], first["password"], first["key"]) == ("m0", "[redacted]", "home_page_banner_text")
    assert (second["key"], len(others), more, reply["type"]) == ("[redacted]", 18, "… and more", "QuerySet")
    statements = reply["queries"]["statements"]
    assert [(found["count"], found.get("source")) for found in statements] == [
        (1, "<code>:1"),
        (30, "<code>:1"),
        (1, None),
    ]
    assert statements[1]["sql"].endswith('WHERE "club_group"."id" = %s LIMIT 21')
    assert reply["queries"]["count"] == 32


def test_secrets_are_hidden_where_they_have_no_name(club):
    code = """
        from urllib.parse import unquote
        print(settings.SECRET_KEY, *settings.DATABASES["default"].values())
        print(unquote(settings.BROKER.split(":")[2].split("@")[0]))
        row = await Member.objects.values_list("name", "password", "key").aget(name="m1")
        raise ValueError(*row)
    """
    reply = run(club, code)
    assert reply["error"]["message"] == "('m1', '[redacted]', '[redacted]')"
    assert reply["output"].count("[redacted]") == 3
    assert reply["queries"]["count"] == 1
    assert "m1" not in json.dumps(reply["queries"])


def test_a_secret_is_followed_through_an_alias_and_the_projects_rules_apply(club):
    code = "Member.objects.filter(name='m1').values_list(F('password'), 'key', 'group__name')[0]"
    config = club.root / "manydoor.toml"
    before = config.read_text() if config.exists() else ""

    def with_rules(rules):
        config.write_text(f"{before}\n[redaction]\n{rules}")
        with App(club.root) as app:
            return app.call("app_eval", {"code": code}, approve=True)["value"]

    try:
        _, key, group = revealed = with_rules('reveal = ["app_*"]')
        assert "[redacted]" not in revealed
        assert with_rules('keep = ["key"]') == ["[redacted]", key, group]
    finally:
        config.write_text(before)


def test_an_error_has_the_projects_line_and_the_callers(club):
    reply = run(club, "print('before')\r\nMember().title\r\n")
    assert (reply["output"], reply["error"]["source"]) == ("before\n", club.at("division"))
    assert reply["error"]["called_from"] == [{"source": "<code>:2", "code": "Member().title"}]


def test_a_missing_table_points_to_the_migrations(club):
    assert run(club, "club_Room.objects.count()")["note"].startswith("db_migrations shows")


def test_models_that_share_a_name(club):
    reply = run(club, "print(Group._meta.label, auth_Group._meta.label, annex_Room._meta.label)\nRoom")
    assert reply["output"] == "club.Group auth.Group annex.Room\n"
    assert reply["error"]["type"] == "NameError"
    assert "called Room: club_Room, annex_Room. Use one of these names." in reply["note"]
    assert "It means the one in club.models." in reply["note"]


def test_flask_has_its_context_its_files_of_variables_and_a_session(tmp_path):
    code = """
        from flask import current_app
        user = session.get(User, 1)
        user.name = "bea"
        session.commit()
        session.execute(text("delete from user where id = 2"))
        rows = session.execute(select(User.name, User.id))
        [current_app.config["GREETING"], answer, app.secret_key, user, rows]
    """
    reply = run(Project(tmp_path, FLASK), code)
    user = {"_type": "User", "id": 1, "name": "bea", "token": "[redacted]"}
    assert reply["value"] == ["hello", 42, "[redacted]", user, [{"name": "bea", "id": 1}]]
    assert "UPDATE user SET name=?" in json.dumps(reply["queries"])
    assert "not committed" in reply["note"]


@pytest.mark.slow
def test_an_async_session_and_the_line_that_awaits_too_long(tmp_path):
    code = "import config, main\nprint(await session.scalar(select(User.token)))\n"
    code += "print(config.VAULT.get_secret_value())\nawait main.wait()"
    project = Project(tmp_path, FASTAPI)
    reply = timed_out_at(project.at("wait"), lambda seconds: run(project, code, seconds=seconds))
    assert (reply["output"], reply["queries"]["count"]) == ("[redacted]\n[redacted]\n", 1)


def test_odd_values_and_much_output(bare):
    code = """
        import itertools, os, subprocess
        print("first", "x" * 10**6)
        subprocess.run(["echo", "last"])
        loop = []
        loop.append(loop)
        class Bad:
            def __repr__(self): 1 / 0
        unclosed = open("notes", "w")
        unclosed.write("kept")
        odd = [float("nan"), 10**5000, "\\udc80", Bad(), {1: 1, "1": 2}, None]
        return odd, loop, "word " * 1000, (n for n in itertools.count())
    """
    reply = run(bare, code)
    odd, loop, text, numbers = reply["value"]
    unshowable = ["<int, whose repr raised ValueError>", "<Bad, whose repr raised ZeroDivisionError>"]
    assert odd == ["nan", unshowable[0], "\\udc80", unshowable[1], {"1": 1, "1 #2": 2}, None]
    assert "<list>" in str(loop)
    assert (bare.root / "notes").read_text() == "kept"
    assert text.endswith("word … (5,000 characters)")
    assert (numbers[:2], numbers[-1]) == ([0, 1], "… and more")
    assert (reply["output"][:5], reply["output"][-5:]) == ("first", "last\n")
    assert "1,000,012 bytes is left out" in reply["output"]


@pytest.mark.parametrize(
    ("code", "kind", "source"),
    [
        ("x = 1\nx +", "SyntaxError", "<code>:2"),
        ("\nraise SystemExit(3)", "SystemExit", "<code>:2"),
        ("import os\nos._exit(3)", "Exit", None),
    ],
)
def test_code_that_cannot_finish(bare, code, kind, source):
    error = run(bare, code)["error"]
    assert (error["type"], error.get("source")) == (kind, source)


@pytest.mark.slow
def test_a_time_limit_names_a_line_that_holds_the_interpreter(bare):
    code = "import re\nre.match('(a+)+$', 'a' * 99 + 'b')"
    timed_out_at("<code>:2", lambda seconds: run(bare, code, seconds=seconds))


def test_postgresql_stops_a_query_whose_evaluation_has_ended(postgresql, tmp_path):
    url = postgresql.url.replace("postgresql:", "postgresql+psycopg:")
    web = f"import sqlalchemy\napp, engine = print, sqlalchemy.create_engine({url!r})"
    project = Project(tmp_path, {"manydoor.toml": '[plugins.app]\nboot = "web:app"', "web.py": web})
    running = "SELECT count(*) FROM pg_stat_activity WHERE query = 'SELECT pg_sleep(300)'"
    code = f"""
        import threading
        threading.Thread(target=lambda: engine.connect().exec_driver_sql("SELECT pg_sleep(300)")).start()
        while not session.scalar(text({running!r})):
            session.rollback()
    """
    assert "error" not in run(project, code)
    with psycopg.connect(postgresql.url, autocommit=True) as connection:
        eventually(lambda: connection.execute(running).fetchone() == (0,))


def test_a_cancelled_call_leaves_not_even_a_daemon(bare):
    code = """
        import os, subprocess, time
        subprocess.run(f"sleep 60 & echo {os.getpid()} $! > new", shell=True, start_new_session=True)
        os.rename("new", "pids")
        time.sleep(60)
    """

    async def cancel(app):
        call = asyncio.ensure_future(
            app.gateway(approve_all=True).request("tool", "app_eval", {"code": code})
        )
        await asyncio.to_thread(eventually, (bare.root / "pids").exists)
        call.cancel()
        await asyncio.wait([call])

    with App(bare.root) as app:
        app.wait(cancel(app))
        assert [ends(pid) for pid in (bare.root / "pids").read_text().split()] == [True, True]


def test_a_failed_boot_runs_nothing(bare):
    (bare.root / "web.py").write_text("\n1 / 0")
    with pytest.raises(Failure, match=r"did not boot. ZeroDivisionError.*\nAt web.py:2: 1 / 0"):
        run(bare, "1")


def test_a_variable_that_only_the_server_had_is_named(bare):
    bare.call("refresh")
    (file,) = bare.root.glob(".manydoor/app/*")
    snapshot = json.loads(file.read_text())
    snapshot["boot"]["environment"] = {"values": {"DB": "pg"}, "hidden": ["CLUB_PASSWORD"], "unset": []}
    file.write_text(json.dumps(snapshot))
    reply = run(bare, "import os; os.environ['DB']")
    assert reply["value"] == "pg"
    assert reply["note"].startswith("The server had CLUB_PASSWORD, which this boot lacked")
