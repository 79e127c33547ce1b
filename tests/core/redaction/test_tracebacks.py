import subprocess
import sys
import traceback

from manydoor import Redactor

PASSWORD = "sword" + "fish"


def connect(host, password):
    raise ConnectionError(host)


def test_captured_locals_lose_the_password_under_every_name():
    def login(typed):
        connect("db.example", typed)

    try:
        login(PASSWORD)
    except ConnectionError as error:
        text = "".join(traceback.TracebackException.from_exception(error, capture_locals=True).format())
    clean, _ = Redactor().text(text)
    assert f"typed = '{PASSWORD}'" in text
    assert PASSWORD not in clean
    assert "host = 'db.example'" in clean


def test_a_failure_of_pytest_loses_the_password(tmp_path):
    source = "def test_it():\n    password = 'sword' + 'fish'\n    assert password == 'other'\n"
    (tmp_path / "test_it.py").write_text(source)
    command = [sys.executable, "-m", "pytest", "--showlocals", "--tb=long", "-rN", "-p", "no:cacheprovider"]
    text = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False).stdout
    assert text.count(PASSWORD) >= 3
    assert PASSWORD not in Redactor().text(text)[0]
