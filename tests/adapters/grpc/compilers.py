"""Compiles an export with Debian's Go, Java and C++ toolchains."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

GO_LIBRARIES = Path("/usr/share/gocode")
JARS = [
    Path(f"/usr/share/java/{name}.jar")
    for name in (
        "protobuf",
        "grpc-api",
        "grpc-stub",
        "grpc-protobuf",
        "guava",
        "geronimo-annotation-1.3-spec",
    )
]


def require(programs, paths):
    missing = [name for name in programs if not shutil.which(name)]
    missing += [str(path) for path in paths if not path.exists()]
    if missing:
        give_up = pytest.fail if os.environ.get("MANYDOOR_TEST_INSTALLS") else pytest.skip
        give_up(f"Not installed: {', '.join(missing)}")


def run(folder, *words, **variables):
    env = os.environ | variables
    done = subprocess.run(
        words, cwd=folder, env=env, capture_output=True, text=True, timeout=300, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def write(folder, texts):
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")


def go(folder, texts, *words):
    require(
        ["protoc", "go", "protoc-gen-go", "protoc-gen-go-grpc"], [GO_LIBRARIES / "src/google.golang.org/grpc"]
    )
    source = folder / "src"
    source.mkdir(exist_ok=True)
    write(folder, texts)
    run(folder, "protoc", "--go_out=src", "--go-grpc_out=src", *texts)
    return run(source, "go", *words, GOPATH=f"{folder}:{GO_LIBRARIES}", GO111MODULE="off", CGO_ENABLED="0")


def java(folder, texts):
    require(["protoc", "javac", "grpc_java_plugin"], JARS)
    write(folder, texts)
    plugin = f"--plugin=protoc-gen-grpc={shutil.which('grpc_java_plugin')}"
    run(folder, "protoc", plugin, "--java_out=.", "--grpc_out=.", *texts)
    sources = map(str, folder.rglob("*.java"))
    options = [
        "-J-XX:TieredStopAtLevel=1",
        "-encoding",
        "utf-8",
        "-proc:none",
        "-nowarn",
        "-Xmaxerrs",
        "2000",
    ]
    run(folder, "javac", *options, "-cp", ":".join(map(str, JARS)), "-d", "classes", *sources)


def cpp(folder, texts):
    """Each file is compiled after the headers of those before it, as in a program that uses them all."""
    require(["protoc", "g++", "grpc_cpp_plugin"], [Path("/usr/include/grpcpp")])
    write(folder, texts)
    plugin = f"--plugin=protoc-gen-grpc={shutil.which('grpc_cpp_plugin')}"
    run(folder, "protoc", plugin, "--cpp_out=.", "--grpc_out=.", *texts)
    sources = sorted(path.name for path in folder.glob("*.pb.cc"))
    lines = []
    for index, name in enumerate(sources):
        # Every file has these two at its top level.
        for static in ("schemas", "file_default_instances"):
            lines += [f"#undef {static}", f"#define {static} {static}{index}"]
        lines.append(f'#include "{name}"')
    (folder / "all.cc").write_text("\n".join(lines))
    run(folder, "g++", "-std=gnu++20", "-fsyntax-only", "-w", "-I.", "all.cc")
