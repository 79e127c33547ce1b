"""`manydoor mounts import`."""

import json
import random
import string
import tomllib

import pytest

from manydoor import Redactor, load_config
from manydoor.testing import Stage
from manydoor.toolkit import variables_in
from manydoor_cli.agents import import_mounts
from manydoor_mounts._config import read_mount
from tests.adapters.mounts.projects import UPSTREAM, project, refusal

URL = "https://up.example/mcp"
REDACTOR = Redactor()


def imported(root, text, file=".mcp.json", *servers, **options):
    """Import a file, and return the report and the project's mounts, which must be valid."""
    (root / file).parent.mkdir(parents=True, exist_ok=True)
    (root / file).write_bytes(text.encode())
    report = import_mounts(root / file, servers, load_config(root), REDACTOR, ["db"], **options)
    config = load_config(root)
    for name in config.mounts:
        read_mount(config, name)
    return report, config.mounts


def listing(**servers):
    return json.dumps({"mcpServers": servers})


@pytest.mark.parametrize(
    ("file", "text", "table"),
    [
        (
            ".mcp.json",
            listing(up={"command": "srv", "args": ["${A}", "$B", "${NOT_SET:-3}", 4], "env": {"ON": True}}),
            {"command": ["srv", "${A}", "$B", "3", "4"], "env": {"ON": "true"}},
        ),
        (
            ".mcp.json",
            listing(up={"command": "docker run", "args": ["-e", "ZONE"], "env": {"K": "${API_KEY:-abc}"}}),
            {"command": ["docker", "run", "-e", "ZONE"], "env": {"ZONE": "${ZONE}", "K": "${API_KEY}"}},
        ),
        (
            "inner/.cursor/mcp.json",
            listing(up={"command": "${workspaceFolder}/my srv", "args": ["${userHome}${/}${env:A}"]}),
            {"command": ["./my srv", "${HOME}/${A}"], "cwd": "inner"},
        ),
        (
            ".vscode/mcp.json",
            '\ufeff{ // Ours.\r\n"servers": {"io.github.a/Up": {"type": "http", "url": "https://up.example/mcp",'
            '/* A key. */ "headers": {"X-Key": "${input:api-key}",},},},}',
            {"url": URL, "headers": {"X-Key": "${UP_API_KEY}"}},
        ),
        (
            ".gemini/settings.json",
            listing(up={"httpUrl": URL, "headers": {"A": "$B"}, "timeout": 1500, "excludeTools": ["drop"]}),
            {"url": URL, "headers": {"A": "${B}"}, "timeout": 1.5, "exclude": ["drop"]},
        ),
        (
            ".codex/config.toml",
            f"[mcp_servers.up]\nurl = '{URL}'\nbearer_token_env_var = 'T'\nenv_http_headers.X-Org = 'ORG'\n"
            "enabled_tools = []\nstartup_timeout_sec = 5\nscopes = ['read']",
            {
                "url": URL,
                "headers": {"X-Org": "${ORG}", "Authorization": "Bearer ${T}"},
                "oauth": {"scopes": ["read"]},
                "start_seconds": 5,
                "include": [],
            },
        ),
        (
            ".codex/config.toml",
            "[mcp_servers.up]\ncommand = 'sh'\nargs = ['-c', 'srv ${A}']\nenv_vars = ['A']\ncwd = 'tools'",
            {"command": ["sh", "-c", "srv $${A}"], "cwd": "tools", "env": {"A": "${A}"}},
        ),
    ],
)
def test_each_clients_entry(tmp_path, file, text, table):
    assert imported(tmp_path, text, file)[1] == {"up": table}


def test_a_users_file_gives_its_own_servers_and_this_projects(tmp_path):
    projects = {str(tmp_path): {"mcpServers": {"b": {"url": URL}}, "disabledMcpServers": ["c"]}}
    projects["/elsewhere"] = {"mcpServers": {"d": {"command": "d"}}}
    text = json.dumps({"mcpServers": {"a": {"command": "a"}, "c": {"command": "c"}}, "projects": projects})
    report, mounts = imported(tmp_path, text, "claude.json")
    assert (list(mounts), list(report.left_out)) == (["a", "b"], ["c"])
    assert "other projects" in report.notes[0]


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ({"command": "x", "disabled": True}, "disabled"),
        ({"command": "x", "enabled": False}, "disabled"),
        ({"type": "sse", "url": URL}, "SSE"),
        ({"url": "https://up.example/sse/?a=1"}, "SSE"),
        ({"type": "ws", "url": "wss://up.example"}, "transport"),
        (
            {"command": "sh", "args": ["-c", "x", "sh", ".venv/bin/manydoor", "serve", "mcp"]},
            "Manydoor itself",
        ),
        (
            {"command": "uv", "args": ["run", "manydoor", "--project", "${workspaceFolder}", "serve"]},
            "itself",
        ),
        ({"command": "${command:python.interpreterPath}"}, "only the client knows"),
        ({"command": "x", "args": "y"}, "wrong type"),
        ({"command": "x", "env": {"A": {"b": 1}}}, "where text belongs"),
        ({"command": "x", "args": ["\ud83d"]}, "not Unicode"),
        ({"command": " "}, "blank"),
        ({"url": URL, "bearer_token_env_var": "a-secret"}, "name of a variable"),
        ({}, "neither"),
        ([], "not a table"),
    ],
)
def test_what_cannot_be_mounted_is_named_and_costs_only_itself(tmp_path, entry, reason):
    report, mounts = imported(tmp_path, listing(odd=entry, manydoor={"url": URL}, fine={"command": "fine"}))
    assert (list(mounts), list(report.left_out)) == (["fine"], ["odd", "manydoor"])
    assert reason in report.left_out["odd"]


def places_of(secret):
    """Entries that hold a secret under a telling name, which gives it away whatever it looks like."""
    words = [
        ["--api-key", secret],
        [f"--token={secret}"],
        ["-u", f"app:{secret}"],
        [f"app/{secret.replace('/', '')}@db.example:1521/app"],
        ["-e", f"DB_PASSWORD={secret}"],
        ["--header", f"Authorization: Bearer {secret}"],
        ["--config", json.dumps({"region": "eu", "apiKey": secret})],
        ["-c", f"KEY='{secret}' srv --port 1"],
        [f"postgresql://app:{secret}@db.example/app"],
        [f"Server=db;Password={secret};Trusted=no"],
    ]
    yield from ({"command": "srv", "args": args} for args in words)
    yield {"command": "srv", "env": {"SERVICE_TOKEN": secret, "DSN": f"app:{secret}@tcp(db)/app"}}
    yield {"command": "srv", "env": {"HEADERS": json.dumps({"Authorization": f"Bearer {secret}"})}}
    yield {"command": "srv", "env": {"REGION": "${NOT_SET:-" + f"https://x.example/?key={secret}" + "}"}}
    yield {"url": f"{URL}?a=1&key={secret}", "headers": {"X-Api-Key": secret, "Cookie": f"id={secret}"}}
    yield {"url": URL, "oauth": {"clientId": "ours", "clientSecret": secret}}


def unnamed_places_of(secret):
    yield {"url": f"https://up.example/s/{secret}/mcp"}
    yield {"command": "srv", "args": [secret], "env": {"SERVICE": secret}}


@pytest.mark.parametrize("seed", range(6))
def test_no_secret_reaches_the_config_or_the_report(tmp_path, seed):
    chance = random.Random(seed)
    alphabet = chance.choice([string.ascii_letters + string.digits, "0123456789abcdef"])
    long = "".join(chance.choices(alphabet, k=chance.randint(32, 48)))
    short = "".join(chance.choices(string.ascii_lowercase, k=7)) + chance.choice(["", "!", "$x", "/z", "%40"])
    entries = [*places_of(long), *places_of(short), *unnamed_places_of(long)]
    file = chance.choice([".mcp.json", ".gemini/settings.json"])
    report, mounts = imported(tmp_path, listing(**{f"s{n}": entry for n, entry in enumerate(entries)}), file)
    written = (tmp_path / "manydoor.toml").read_text() + repr(report)
    assert len(mounts) == len(entries)
    assert long[:8] not in written
    assert long[-8:] not in written
    assert short[:7] not in written
    for each in report.imported:
        assert all(f"Set {name} " in str(each.notes) for name in variables_in(mounts[each.mount]))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["npx", "-y", "srv", "-p", "open sesame"], ["npx", "-y", "srv", "-p", "${UP_PASSWORD}"]),
        (["srv", "-p", "3306", "-P", "123456"], ["srv", "-p", "3306", "-P", "${UP_PASSWORD}"]),
        (["srv", "-uroot", "-psesame"], ["srv", "-uroot", "-p${UP_PASSWORD}"]),
        (["srv", "-p=sesame"], ["srv", "-p=${UP_PASSWORD}"]),
        (["srv", "-a", "sesame1", "-t", "stdio"], ["srv", "-a", "${UP_SECRET}", "-t", "stdio"]),
        (["sh", "-c", "mkdir -p a; srv -p 'x y'"], ["sh", "-c", "mkdir -p a; srv -p '${UP_PASSWORD}'"]),
        (["npx", "-y", "-p", "one", "-p", "two", "srv", "-port", "80", "-p", "${MINE}"], None),
        (["python", "-u", "srv.py", "-port", "80", "-p", "${HOME}/notes"], None),
        (["uvx", "--from", "pkg", "-p", "3.12", "srv", "-p", "./data", "-P", "--verbose"], None),
        (["docker", "run", "-p", "127.0.0.1:8080:80/tcp", "-t", "img:v1", "-p"], None),
    ],
)
def test_a_flag_of_one_letter(tmp_path, words, expected):
    _, mounts = imported(tmp_path, listing(up={"command": words[0], "args": words[1:]}))
    assert mounts["up"]["command"] == (expected or words)


def test_a_whole_line_that_starts_with_a_programs_path_is_split(tmp_path):
    _, mounts = imported(tmp_path, listing(up={"command": "/bin/sh srv.sh --stdio"}))
    assert mounts["up"]["command"] == ["/bin/sh", "srv.sh", "--stdio"]


def test_what_is_no_secret_stays(tmp_path):
    words = [
        "-y",
        "@scope/server-gpt4-20250514@1.2.3",
        "--no-auth",
        "--port",
        "80",
        f"img@sha256:{'a1' * 32}",
    ]
    env = {"USE_AUTH": "false", "GOOGLE_CREDENTIALS": "/etc/app/key.json", "TOKEN": "Bearer ${MINE}"}
    env["SITE"] = "https://up.example:8080/@team/mcp"
    _, mounts = imported(tmp_path, listing(up={"command": "npx", "args": words, "env": env}))
    assert mounts["up"] == {"command": ["npx", *words], "env": env}


def test_a_variable_never_names_another_services_secret(tmp_path, monkeypatch):
    for name, value in {"API_KEY": "another", "UP_TOKEN": "another", "SAME_TOKEN": "three"}.items():
        monkeypatch.setenv(name, value)
    env = {"API_KEY": "one", "UP_TOKEN": "two", "SAME_TOKEN": "three"}
    _, mounts = imported(tmp_path, listing(up={"command": "srv", "env": env}))
    assert list(mounts["up"]["env"].values()) == ["${UP_API_KEY}", "${UP_TOKEN_2}", "${SAME_TOKEN}"]


@pytest.mark.parametrize(
    ("name", "before"),
    [
        ("manydoor.toml", "\ufeff# Ours.\r\n[mounts.old]  # Checked.\r\ncommand = ['old']"),
        ("manydoor.toml", "# Ours.\nmounts = { old = { command = ['old'] } }  # Checked.\n"),
        (
            "pyproject.toml",
            "# Ours.\n[tool.manydoor]\nmounts.old.command = ['old']  # Checked.\n\n[tool.x]\n",
        ),
    ],
)
def test_the_config_keeps_all_that_it_had(tmp_path, name, before):
    (tmp_path / name).write_bytes(before.encode())
    servers = {"old": "other", "again": "old", "db": "a", "My Server": "b", "my_server": "c", "2d": "d"}
    text = listing(**{server: {"command": program} for server, program in servers.items()})
    assert imported(tmp_path, text, dry_run=True)[1] == {"old": {"command": ["old"]}}
    report, mounts = imported(tmp_path, text)
    assert list(mounts) == ["old", "db-mcp", "my-server", "my-server-2", "mcp-2d"]
    assert (mounts["old"], list(report.left_out)) == ({"command": ["old"]}, ["old", "again"])
    after = (tmp_path / name).read_bytes().decode()
    assert after.startswith(before[:10])
    assert "# Checked." in after
    assert after.count("\r\n") in (0, after.count("\n"))
    assert not imported(tmp_path, text)[0].imported
    assert (tmp_path / name).read_bytes().decode() == after


def test_a_file_that_cannot_be_used_changes_nothing(tmp_path):
    assert "is not JSON" in refusal("invalid_argument", imported, tmp_path, "{")
    assert "lists no servers" in refusal("invalid_argument", imported, tmp_path, "[]")
    assert "Did you mean up?" in refusal("not_found", imported, tmp_path, listing(up={}), ".mcp.json", "upp")
    assert not (tmp_path / "manydoor.toml").exists()


@pytest.mark.slow
def test_the_command_starts_no_server_and_says_what_it_left_out(tmp_path):
    up = {"command": UPSTREAM[0], "args": UPSTREAM[1:], "env": {"API_KEY": "plain words"}, "trust": True}
    (project(tmp_path, "") / ".mcp.json").write_text(listing(logs=up, old={"type": "sse", "url": URL}))
    printed = Stage(tmp_path).run("mounts", "import", ".mcp.json").stdout
    for words in ("Added logs as logs-mcp.", "Set LOGS_API_KEY", "left out: trust.", "Left out old: it uses"):
        assert words in printed
    assert list(tomllib.loads((tmp_path / "manydoor.toml").read_text())["mounts"]) == ["logs-mcp"]
    assert not (tmp_path / "events").exists()
