"""Each public module lists its names once, and they are all there for `dir()` and for import."""

import importlib
import subprocess
import sys

import pytest

MODULES = [
    "manydoor",
    *(f"manydoor.{name}" for name in ["access", "doors", "hosting", "http", "schemas", "testing", "toolkit"]),
]


@pytest.mark.parametrize("name", MODULES)
def test_every_listed_name_resolves(name):
    module = importlib.import_module(name)
    assert dir(module) == module.__all__ != []
    assert all(getattr(module, listed) is not None for listed in module.__all__)
    with pytest.raises(AttributeError, match="no attribute 'nothing'"):
        _ = module.nothing


def test_no_name_has_two_homes():
    names = [listed for name in MODULES for listed in importlib.import_module(name).__all__]
    names.remove("connect")  # `manydoor.connect` takes a URL, and `manydoor.testing.connect` a stage.
    assert len(names) == len(set(names))


def test_importing_the_package_imports_none_of_its_layers():
    code = "import sys, manydoor; print(*sorted(name for name in sys.modules if 'manydoor.' in name))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["manydoor._exports"]
