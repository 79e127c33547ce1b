"""The official MCP conformance suite, against `fixture.py` on both MCP doors.

Set MANYDOOR_CONFORMANCE to the `conformance` program of @modelcontextprotocol/conformance 0.2.0-alpha.12,
and put Node 22 on PATH. The suite can pass on nothing, so these tests count the checks that succeed.
"""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from manydoor.testing import Stage
from tests.adapters.mcp.wire import Pipe, modern
from tests.conformance.bridge import bridged
from tests.conformance.renaming import renamed

PROGRAM = os.environ.get("MANYDOOR_CONFORMANCE")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PROGRAM, reason="MANYDOOR_CONFORMANCE does not name the conformance suite"),
]

SAMPLING = "needs sampling, which is deprecated"
ROOTS = "needs roots, which are deprecated"
TITLES = "needs a title for each choice, which a type hint does not hold"
EXCEPTIONS = {
    "2026-07-28": {
        "sep-2322-sampling-incomplete": SAMPLING,
        "sep-2322-list-roots-incomplete": ROOTS,
        "sep-2322-multiple-inputs-incomplete": f"{SAMPLING}, and {ROOTS}",
        "sep-2322-respect-client-capabilities": SAMPLING,
        "sep-2575-server-rejects-undeclared-capability": SAMPLING,
        "sep-2575-missing-capability-http-400": SAMPLING,
    },
    "2025-11-25": {
        "tools-call-sampling": SAMPLING,
        "elicitation-sep1330-titled-single": TITLES,
        "elicitation-sep1330-titled-multi": TITLES,
    },
}
HEADERS = "needs HTTP's headers"
HTTP_ONLY = {
    "2026-07-28": {
        "localhost-host-rebinding-rejected": HEADERS,
        "sep-2575-http-server-header-mismatch-400": HEADERS,
        "sep-2575-http-server-method-not-found-404-initialize": "on stdio, `initialize` starts the other era",
    },
    "2025-11-25": {
        "localhost-host-rebinding-rejected": HEADERS,
        "server-sse-multiple-streams-session": HEADERS,
    },
}


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    project = tmp_path_factory.mktemp("project")
    files = [str(Path(__file__).with_name(name)) for name in ("fixture.py", "task_fixture.py")]
    (project / "manydoor.toml").write_text(f"load = {json.dumps(files)}")
    return Stage(project)


@pytest.fixture(scope="module")
def url(stage):
    with stage.serve("mcp-http=127.0.0.1:0", "--no-auth") as server:
        yield f"http://{server.addresses['mcp-http']}/mcp"


def run_suite(url, folder, *words):
    """Return the checks of each scenario that the suite scores."""
    command = [PROGRAM, "server", "--url", url, "-o", folder, *words]
    said = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    unscored = re.findall(r"^  \S (\S+) \([\w-]+\)$", said.partition("Not scored for")[2], re.MULTILINE)
    found = {
        re.fullmatch(r"server-(.+)-\d{4}-\d\d-\d\dT.*", file.parent.name)[1]: json.loads(file.read_text())
        for file in folder.glob("*/checks.json")
    }
    return {scenario: checks for scenario, checks in found.items() if scenario not in unscored}


def tally(scenarios):
    checks = [check for checks in scenarios.values() for check in checks if check["status"] != "INFO"]
    others = {check["id"]: check.get("errorMessage") for check in checks if check["status"] != "SUCCESS"}
    return sum(check["status"] == "SUCCESS" for check in checks), others


@pytest.mark.parametrize(
    ("revision", "scenarios", "passes"), [("2026-07-28", 37, 111), ("2025-11-25", 30, 67)]
)
def test_every_scored_check_passes_but_the_listed_exceptions(url, tmp_path, revision, scenarios, passes):
    results = run_suite(url, tmp_path, "--requirements", revision)
    passed, others = tally(results)
    assert others.keys() == EXCEPTIONS[revision].keys(), others
    assert (len(results), passed) == (scenarios, passes)


@pytest.mark.parametrize(
    ("revision", "scenarios", "passes"), [("2026-07-28", 37, 108), ("2025-11-25", 30, 63)]
)
def test_so_does_every_check_that_applies_to_stdio(stage, tmp_path, revision, scenarios, passes):
    with stage.serve("mcp") as server:
        if revision == "2026-07-28":  # On HTTP a header gives the era. Here the first request does.
            Pipe(server.process).ask(modern("server/discover"))
        with bridged(server.process) as url:
            results = run_suite(url, tmp_path, "--requirements", revision)
    passed, others = tally(results)
    assert others.keys() == EXCEPTIONS[revision].keys() | HTTP_ONLY[revision].keys(), others
    assert (len(results), passed) == (scenarios, passes)


@pytest.mark.parametrize(
    ("scenario", "passes"),
    [
        ("sep-2640-skills-enumeration", 32),
        ("sep-2640-skills-manifest", 6),
        ("sep-2640-skills-directory", 7),
        ("http-header-validation", 14),
        ("http-custom-header-server-validation", 10),
        ("server-session-lifecycle", 3),
    ],
)
def test_unscored_scenario_passes_whole(url, tmp_path, scenario, passes):
    assert tally(run_suite(url, tmp_path, "--scenario", scenario)) == (passes, {})


@pytest.mark.parametrize(
    ("scenario", "passes"),
    [
        ("tasks-lifecycle", 9),
        ("tasks-capability-negotiation", 5),
        ("tasks-wire-fields", 4),
        ("tasks-request-state-removal", 3),
        ("tasks-mrtr-input", 4),
        ("tasks-request-headers", 5),
        ("tasks-dispatch-and-envelope", 9),
        ("tasks-required-task-error", 3),
        ("tasks-mrtr-composition", 2),
    ],
)
def test_task_scenario_passes_whole(url, tmp_path, scenario, passes):
    with renamed(url, "greet", "test_greet") as proxy_url:
        assert tally(run_suite(proxy_url, tmp_path, "--scenario", scenario)) == (passes, {})
