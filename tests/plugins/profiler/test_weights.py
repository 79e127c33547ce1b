"""Which of the lines that ran a verdict quotes for a failure."""

from manydoor_profiler._analysis.run_report import report
from tests.plugins.profiler.recorded import profiles, python, write

FARES = """
    def rounded(amount):
        return int(round(max(amount, 0) * 100 + 0.1)) // 100

    def discount(age):
        return 9

    def fare(age):
        amount = 10
        if age < 12:
            amount -= discount(age)
        return rounded(amount)

    def stops(route):
        return (
            route.replace("north of the river", "North of the River")
            .replace("south of the river", "South of the River")
            .replace("east of the station", "East of the Station")
            .strip()
            .upper()
        )
"""


def reply_to_tests(project, source):
    write(project, fares=FARES, test_fares=source)
    python(project, "-m", "pytest", "-q")
    return report(project, 0)


def test_code_that_only_failed_tests_ran_comes_first_and_their_assertions_are_told_once(tmp_path):
    tests = """
        from fares import fare

        def test_adult():
            assert fare(30) == 10

        def test_senior():
            assert fare(70) == 10

        def test_child():
            assert fare(5) == 5

        def test_baby():
            assert fare(1) == 5
    """
    text = reply_to_tests(tmp_path, tests)
    assert text.index("5      return 9  <- sets the failed tests apart") < text.index("def rounded")
    assert "9      if age < 12:" in text
    assert text.count("- Failed") == 1
    assert "1 failed" in text.splitlines()[-1]


def test_where_the_trail_is_cut_short_code_is_found_by_name_and_a_long_statement_to_its_end(tmp_path):
    tests = """
        import fares
        from manydoor_profiler import current

        def test_stops():
            current().state["trail"].is_partial = True
            found = fares.stops("a") if not current() else None
            assert found
    """
    text = reply_to_tests(tmp_path, tests)
    assert "(what ran was not all followed):" in text
    assert "19          .upper()" in text


def test_an_exception_comes_with_its_nearest_condition_and_the_rest_of_its_loop(tmp_path):
    script = """
        def months(count):
            month = 1
            for _ in range(count):
                if count > 1:
                    print("January February".split()[month])
                month -= 10

        months(2)
    """
    write(tmp_path, script=script)
    python(tmp_path, "script.py")
    text = report(tmp_path, 0)
    assert "4          if count > 1:" in text
    assert "6          month -= 10" in text


def test_a_model_that_fails_is_quoted_at_its_field(tmp_path):
    vans = """
        import pydantic

        class Van(pydantic.BaseModel):
            wheels: int
            driver: str
    """
    write(tmp_path, vans=vans, script="import vans\nvans.Van(wheels=4, driver=None)")
    python(tmp_path, "script.py")
    assert "\n   vans.py:5  driver: str\n   called from script.py:2" in report(tmp_path, 0)


def test_a_failing_line_of_a_template_leads_to_the_tag_that_set_its_variable(tmp_path):
    tags = """
        from django import template
        register = template.Library()

        @register.simple_tag
        def first_stop():
            return None
    """
    script = """
        import django.conf
        from manydoor_profiler import record
        options = {"builtins": ["tags"], "debug": True}
        backend = {"BACKEND": "django.template.backends.django.DjangoTemplates", "DIRS": ["."]}
        django.conf.settings.configure(TEMPLATES=[backend | {"OPTIONS": options}])
        django.setup()
        from django.template.loader import render_to_string
        with record("page"):
            render_to_string("page.html")
    """
    write(tmp_path, tags=tags, script=script)
    (tmp_path / "page.html").write_text("{% first_stop as stop %}\n{% include stop %}")
    python(tmp_path, "script.py")
    assert "def first_stop():\n6      return None" in report(tmp_path, profiles(tmp_path, "block")[0]["time"])
