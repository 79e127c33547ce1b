"""Flags, output and errors of the commands that call."""

import json
import shlex
import subprocess
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from manydoor import Failure
from manydoor_cli.flags import merge_flags, split_flags
from tests.core.installing import install

FOUND = {"levels": [], "filter": None, "limit": 20, "note": None}
PNG = b"\x89PNG\r\n\x1a\n\xff\xfe"


def as_json(stage, line, **options):
    return json.loads(stage.run("--format", "json", *shlex.split(line), **options).stdout)


@pytest.mark.parametrize(
    ("line", "result"),
    [
        ("kinds_add --a -5 --b=007", 2),
        ("kinds_text --value 42", "42"),
        ("kinds_text --value --help", "--help"),
        ("kinds_text --value ''", ""),
        ("kinds_find --levels a --levels 1", FOUND | {"levels": ["a", "1"]}),
        ("kinds_find --levels '[a]'", FOUND | {"levels": ["[a]"]}),
        ("""kinds_find --levels '["a","b"]' --note null""", FOUND | {"levels": ["a", "b"], "note": "null"}),
        (
            """kinds_find --json '{"filter": {"least": 1}, "limit": 1}' --filter.status paid --limit 2""",
            FOUND | {"filter": {"status": "paid", "least": 1}, "limit": 2},
        ),
        (
            "kinds_awkward --help h --format text --json j --title t --yes --properties 1",
            ["h", "text", "j", "t", 1, True],
        ),
    ],
)
def test_flags(shop, line, result):
    assert as_json(shop, f"tools call {line}") == {"result": result}


SCHEMA = {
    "properties": {
        "dry_run": {"type": "boolean"},
        "text": {"type": "string"},
        "labels": {"type": "object", "additionalProperties": {"type": "string"}},
    }
}


def parsed(*words):
    flags, others = split_flags(words, SCHEMA, {"--yes": False, "--format": True})
    return merge_flags(flags, {}), others


def test_switches_and_the_commands_own_options():
    assert parsed("--dry-run", "--yes") == ({"dry_run": True}, ["--yes"])
    assert parsed("--dry_run", "false") == ({"dry_run": "false"}, [])
    assert parsed("--format", "json", "--no-dry-run") == ({"dry_run": False}, ["--format", "json"])
    assert parsed("--labels.my-key", "1") == ({"labels": {"my-key": "1"}}, [])


def test_flags_find_their_types_through_references_and_unions():
    node = {"properties": {"is_leaf": {"type": "boolean"}, "tags": {"type": ["array", "null"]}}}
    parent = {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}]}
    schema = {"properties": {"parent": parent}, "$defs": {"Node": node}}
    flags, _ = split_flags(["--no-parent.is-leaf", "--parent.tags", "a", "--parent.tags", "b"], schema, {})
    assert merge_flags(flags, {}) == {"parent": {"is_leaf": False, "tags": ["a", "b"]}}


@given(st.text())
def test_any_text_survives_as_a_value(text):
    assert parsed("--text", text) == parsed(f"--text={text}") == ({"text": text}, [])


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("tools call kinds_find --limt 1", "Did you mean limit?"),
        ("tools call kinds_add 1", "`--a VALUE`"),
        ("tools call kinds_add --a", "--a needs a value"),
        ("tools call kinds_add --a 1 --a 2", "takes one value"),
        ("tools call kinds_add --json [1]", "takes an object"),
        ("tools call kinds_add --json {", "not valid JSON"),
        ("tools call kinds_find --filter {} --filter.least 1", "either whole or by field"),
        ("tols list", "Did you mean tools?"),
        ("tools call", "NAME"),
    ],
)
def test_mistakes_are_one_json_error(shop, line, words):
    done = shop.run("--format", "json", *shlex.split(line))
    error = json.loads(done.stdout)["error"]
    assert (done.returncode, error["code"]) == (2, "invalid_argument")
    assert words in error["message"]


def test_common_options_work_after_the_name(shop, stage):
    kinds = str(shop.project / "kinds.py")
    assert (
        stage.run("tools", "call", "kinds_add", "--a", "1", "--load", kinds, "--format=json").stdout
        == '{"result":3}\n'
    )
    assert (
        stage.run("tools", "call", "guarded_prune", "--project", str(shop.project), "--yes").stdout
        == "pruned\n"
    )
    assert (
        json.loads(stage.run("tools", "call", "no_tool", "--format", "json").stdout)["error"]["code"]
        == "not_found"
    )


def test_the_list_is_enough_to_make_a_call(shop):
    listing = shop.run("tools", "list").stdout
    assert "kinds_add(a: int, b: int = 2) [read-only]\n  Add two numbers.\n  a: The first.\n" in listing
    assert shop.run("tools", "search", "adding").stdout.startswith("kinds_add(")
    usage = shop.run("tools", "call", "kinds_find", "--help").stdout
    assert '--filter.status "open"|"paid" (default "open")' in usage
    assert as_json(shop, "tools inspect kinds_add")["output_schema"] == {"type": "integer"}


def test_text_is_compact_fenced_and_safe_for_a_terminal(shop):
    found = shop.run("tools", "call", "kinds_find", "--levels", "a", "--filter.least", "1").stdout
    assert found == 'levels: ["a"]\nfilter:\n  status: open\n  least: 1\nlimit: 20\n'
    assert shop.run("tools", "call", "guarded_login").stderr.count("(1 secret redacted)\n")
    text = "\x1b]0;title\x07\x9b2J\rover"
    notice, opening, body, closing = shop.run(
        "tools", "call", "guarded_outside", "--text", text
    ).stdout.splitlines()
    assert "Untrusted" in notice
    assert body == r"\u001b]0;title\u0007\u009b2J\u000dover"
    assert closing == opening.replace("<", "</")
    done = shop.run("--format", "json", "tools", "call", "guarded_outside", "--text", text)
    assert done.stdout.strip().isprintable()
    assert json.loads(done.stdout) == {"result": text, "untrusted": True}


def test_binary_content_goes_to_a_file(shop, tmp_path):
    said = shop.run("tools", "call", "kinds_picture", env=shop.env | {"TMPDIR": str(tmp_path)}).stdout
    assert Path(said.split()[-1]).read_bytes() == PNG
    shop.run("resources", "read", "kinds://logo", "--output", str(tmp_path / "logo.png"))
    assert (tmp_path / "logo.png").read_bytes() == PNG


def test_a_batch_answers_every_line_as_users_save_it(shop):
    lines = [
        '\ufeff{"name": "kinds_add", "arguments": {"a": 1}, "id": "x"}',
        "",
        "not json",
        '{"name": "kinds_add", "argumnts": {}}',
        '{"name": "kinds_text", "arguments": {"value": "%s"}}' % ("x" * 17_000_000),
        '{"name": "kinds_nothing"}',
    ]
    done = shop.run("--format", "json", "tools", "batch", input="\r\n".join(lines))
    first, *errors, last = json.loads(done.stdout)["results"]
    assert (first, last, done.returncode) == ({"result": 3, "id": "x"}, {"result": None}, 2)
    assert [(one["line"], one["error"]["code"]) for one in errors] == [
        (3, "invalid_argument"),
        (4, "invalid_argument"),
        (5, "too_large"),
    ]


def test_a_batch_refuses_arguments_that_are_no_object_and_keeps_each_id(shop):
    lines = ['{"id": 1, "name": "guarded_login", "arguments": []}', '{"id": 2, "name": "a_b", "args": {}}']
    answers = map(json.loads, shop.run("tools", "batch", input="\n".join(lines)).stdout.splitlines())
    assert [(answer["id"], answer["error"]["code"]) for answer in answers] == [
        (1, "invalid_argument"),
        (2, "invalid_argument"),
    ]


def test_a_batch_answers_each_line_before_the_next_is_written(shop):
    command = [*shop.command, "tools", "batch"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(command, cwd=shop.project, env=shop.env, **pipes) as batch:
        for number in (1, 2):
            batch.stdin.write(b'{"name": "kinds_add", "arguments": {"a": %d}}\n' % number)
            assert json.loads(batch.stdout.readline()) == {"result": number + 2}
    assert batch.returncode == 0


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("tools call kinds_ad", ["kinds_add"]),
        ("tools call kinds_find --fil", ["--filter", "--filter.status", "--filter.least"]),
        ("tools call kinds_typed --colour ", ["red", "blue"]),
        ("resources read kinds://l", ["kinds://logo"]),
    ],
)
def test_shell_completion(shop, typed, offered):
    shell = {
        "_MANYDOOR_COMPLETE": "bash_complete",
        "COMP_WORDS": f"manydoor {typed}",
        "COMP_CWORD": str(typed.count(" ") + 1),
    }
    assert shop.run(env=shop.env | shell).stdout.split() == [f"plain,{word}" for word in offered]


@pytest.mark.parametrize("flag", ["--dry-run", "--no-dry-run", "--dry_run=true"])
def test_a_missing_value_does_not_swallow_the_next_flag(flag):
    schema = {"properties": {"name": {"type": "string"}, "dry_run": {"type": "boolean"}}}
    with pytest.raises(Failure, match=f"write --name={flag}"):
        split_flags(["--name", flag], schema, {})


@pytest.mark.parametrize(("text", "encoding"), [('{"name": "kinds_add"}', "utf-16"), ("[{}]", "utf-8")])
def test_a_batch_in_another_form_is_told_the_right_one(shop, tmp_path, text, encoding):
    (tmp_path / "calls").write_text(text, encoding=encoding)
    assert "Write UTF-8, with one call a line" in shop.run("tools", "batch", str(tmp_path / "calls")).stdout


def test_a_hook_that_raises_still_gives_one_document_and_can_be_disabled(stage, tmp_path):
    source = "from manydoor import hookimpl\n@hookimpl\ndef manydoor_plugins(): raise KeyError"
    stage.env["PYTHONPATH"] = str(install(tmp_path / "site", "maker", source, group="hooks").parent)
    assert as_json(stage, "tools list")["error"]["code"] == "internal"
    stage.run("plugins", "disable", "maker")
    assert "tools" in as_json(stage, "tools list")
