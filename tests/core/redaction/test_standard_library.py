"""The redactor works where nothing but the standard library is installed."""

import json
import random
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from dotenv.parser import parse_stream

import manydoor
from manydoor._redaction.dotenv import read_variables
from manydoor._redaction.literal_search import PortableSearch, accelerated_search, gated
from tests.core.redaction.corpus import cases

IN_A_BARE_PYTHON = """
import json, sys
from types import SimpleNamespace as Namespace

sys.path.insert(0, sys.argv[1])
from manydoor import Redactor, Rules

redactor = Redactor.for_project(Namespace(root=sys.argv[2], redaction=Rules(), access=Namespace(tokens={})))
json.dump([redactor.data(case)[0] for case in json.load(sys.stdin)], sys.stdout)
"""
DOTENV_PIECES = [*"Ab==='\"\\#é \t\n\n", "\\n", "\\'", '\\"', "${A}", "\r\n", "export ", "\nK="]


def test_the_corpus_and_a_dotenv_file_without_site_packages(tmp_path):
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbfexport API_KEY="first one/1" # ours\r\n')
    corpus = [*cases("secrets.txt"), *cases("lookalikes.txt"), ("a first one/1", "a [redacted]", 1)]
    command = [
        sys.executable,
        "-I",
        "-S",
        "-c",
        IN_A_BARE_PYTHON,
        Path(manydoor.__file__).parents[1],
        tmp_path,
    ]
    given = json.dumps([case for case, _, _ in corpus])
    done = subprocess.run(command, input=given, capture_output=True, text=True, check=True, env={})
    assert json.loads(done.stdout) == [expected for _, expected, _ in corpus]


@pytest.mark.skipif(
    version("python-dotenv").startswith("1.0."), reason="It reads an escaped quote otherwise."
)
def test_a_dotenv_file_is_read_as_python_dotenv_reads_it(tmp_path):
    draw, path, variables = random.Random(1), tmp_path / ".env", 0
    for _ in range(1500):
        text = "".join(draw.choices(DOTENV_PIECES, k=draw.randrange(30)))
        if "\\\\" in text or "= #" in text or "=\t#" in text:
            continue  # Releases of python-dotenv differ on these.
        path.write_bytes(draw.choice([b"", b"\xef\xbb\xbf"]) + text.encode())
        with path.open(encoding="utf-8-sig") as stream:
            expected = [(line.key, line.value) for line in parse_stream(stream) if line.key and line.value]
        assert list(read_variables(str(path))) == expected, text
        variables += len(expected)
    assert variables > 500


def test_a_comment_is_no_value_and_an_escaped_backslash_escapes_no_quote(tmp_path):
    (tmp_path / ".env").write_text('A= # none\nB="b\\\\"\nC="c"\n')
    assert list(read_variables(str(tmp_path / ".env"))) == [("B", "b\\"), ("C", "c")]


@pytest.mark.parametrize("bytes_before_compiling", [-1, 1000])
def test_both_searches_find_the_same_hits(bytes_before_compiling, monkeypatch):
    pytest.importorskip("ahocorasick_rs")
    monkeypatch.setattr("manydoor._redaction.literal_search._BYTES_BEFORE_COMPILING", bytes_before_compiling)
    draw = random.Random(1)
    for _ in range(300):
        literals = [bytes(draw.choices(b"ab:", k=draw.randint(1, 9))) for _ in range(30)]
        text = bytes(draw.choices(b"ab:", k=draw.randrange(40)))
        accelerated = accelerated_search(literals, is_for_long_texts=draw.random() < 0.5)
        assert PortableSearch(literals)(text) == accelerated(text)


def test_passing_over_blocks_loses_no_hit_at_their_edges():
    draw = random.Random(2)
    literals = [b"a.b", b"key:", b"(x", b"password:"]
    search = PortableSearch(literals)
    for _ in range(200):
        text = b"-" * draw.randrange(2030, 2050) + b"".join(draw.choices(literals, k=2)) + b"axb-" * 600
        assert gated(search, literals)(text) == search(text) != []
