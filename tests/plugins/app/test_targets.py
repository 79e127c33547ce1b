import pytest

from manydoor import Failure
from manydoor_app._settings import Settings, read_settings
from manydoor_app._targets import plan_launch
from tests.plugins.app.projects import DJANGO, Project


@pytest.mark.parametrize(
    ("files", "target", "dotenv"),
    [
        ({"manage.py": DJANGO["manage.py"] + "\ndotenv.load_dotenv()"}, "mall.settings", [".env"]),
        ({".flaskenv": "\ufeffexport FLASK_APP='blog:make(1)'\r\n"}, "blog:make(1)", [".env", ".flaskenv"]),
        (
            {"app/__init__.py": "import flask\ndef create_app(): ..."},
            "app:create_app()",
            [".env", ".flaskenv"],
        ),
        ({"pyproject.toml": '[tool.fastapi]\nentrypoint = "shop.web:api"'}, "shop.web:api", []),
        ({"main.py": "print()", "app/main.py": "api: FastAPI = fastapi.FastAPI()"}, "app.main:api", []),
    ],
)
def test_an_app_is_found_as_its_own_command_finds_it(tmp_path, files, target, dotenv):
    request = plan_launch(Project(tmp_path, files).root, None, {}, Settings()).request
    assert (request["target"], request["dotenv"]) == (target, dotenv)


def test_a_script_that_makes_no_app_is_not_run(tmp_path):
    with pytest.raises(Failure, match="Nothing says how to boot"):
        plan_launch(Project(tmp_path, {"main.py": "app = Game()"}).root, None, {}, Settings())


def test_another_plugin_reads_the_same_table(tmp_path, monkeypatch):
    monkeypatch.setenv("CLUB_MODE", "dev")
    config = tmp_path / "manydoor.toml"
    config.write_text('[plugins.app]\nenabled = false\nenv = {MODE = "${CLUB_MODE}"}')
    assert read_settings(tmp_path).env == {"MODE": "dev"}
    config.write_text('[plugins.app]\npyhton = "x"')
    with pytest.raises(Failure, match=r"\[plugins.app\]: pyhton"):
        read_settings(tmp_path)
