"""Manydoor resolves beside other projects' pins, and from wheels alone on each common platform."""

import sys

import pytest

from tests.docs.pages import ROOT
from tests.installs.commands import NEEDS_AN_INDEX, run

pytestmark = NEEDS_AN_INDEX

# Each is at a release that limits one of Manydoor's dependencies, or comes with such pins from a real app.
NEIGHBOURS = [
    "apache-airflow-core==3.1.0",
    "celery==5.4.0 click==8.1.8",
    "dbt-core==1.9.4",
    "django==5.2.1 pydantic==2.13.4 pyjwt==2.13.0",
    "fastapi[standard]==0.115.12 pydantic==2.12.5 uvicorn==0.34.2",
    "flask==3.0.0 click==8.1.7 python-dotenv==1.0.0 packaging==23.2",
    "langchain==0.3.25",
    "opentelemetry-exporter-otlp==1.30.0",
    "streamlit==1.45.1",
    "tensorflow==2.19.0",
]
SYSTEMS = ["manylinux_2_28", "unknown-linux-musl", "apple-darwin", "pc-windows-msvc"]


def resolve(requirements, python, *options, constraints=""):
    """The names of the packages that Manydoor and `requirements` need together."""
    command = ["uv", "pip", "compile", "pyproject.toml", "-", "--no-header", "--no-annotate"]
    target = ["--python", sys.executable, "--python-version", python, *options]
    pins = run(*command, *target, cwd=ROOT, input="\n".join(requirements), UV_CONSTRAINT=constraints)
    return {line.partition("==")[0] for line in pins.splitlines()}


@pytest.mark.parametrize("pins", NEIGHBOURS)
def test_it_resolves_beside_a_popular_package(pins):
    assert {"mcp", "grpcio"} <= resolve(pins.split(), "3.11")


@pytest.mark.parametrize("python", ["3.12", "3.15"])
@pytest.mark.parametrize("system", SYSTEMS)
@pytest.mark.parametrize("processor", ["x86_64", "aarch64"])
def test_it_installs_with_no_compiler(processor, system, python):
    platform = f"{processor}-{system}"
    # The SDK needs cryptography, whose newest releases have no wheel for a Mac with an Intel processor.
    newest = "" if platform == "x86_64-apple-darwin" else "constraints.txt"
    names = resolve([], python, "--python-platform", platform, "--only-binary", ":all:", constraints=newest)
    assert "mcp" in names
    assert ("grpcio" in names) == (platform != "aarch64-pc-windows-msvc")
