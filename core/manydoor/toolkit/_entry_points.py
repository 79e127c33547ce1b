"""Reads entry points without `importlib.metadata`, whose import takes longer than Python's own start."""

import os
import sys
from collections.abc import Iterator
from functools import cache


def entry_point_targets(group: str) -> list[tuple[str, str]]:
    """The name and the `module:attribute` of each entry point of a group. Nothing is imported.

    It sees the packages that are installed in folders of `sys.path`, and passes over what it cannot read.
    """
    targets = []
    for text in _entry_point_files(tuple(sys.path)):
        section = text.partition(f"[{group}]")[2].partition("\n[")[0]
        for line in section.splitlines():
            name, equals, target = line.partition("=")
            if equals and not name.lstrip().startswith("#"):
                without_extras = target.partition("[")[0]
                targets.append((name.strip(), without_extras.replace(" ", "")))
    return targets


@cache
def _entry_point_files(import_path: tuple[str, ...]) -> list[str]:
    texts: dict[str, str] = {}
    for distribution, folder in _metadata_folders(import_path):
        try:
            with open(os.path.join(folder, "entry_points.txt"), "rb") as file:
                # As with imports, the first on the path wins.
                texts.setdefault(distribution, file.read().decode(errors="replace"))
        except OSError:
            continue
    return list(texts.values())


def _metadata_folders(import_path: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    for folder in import_path:
        try:
            names = sorted(os.listdir(folder or "."))
        except OSError:
            continue
        for name in names:
            stem, _, suffix = name.rpartition(".")
            if suffix in ("dist-info", "egg-info"):
                yield stem.partition("-")[0].lower(), os.path.join(folder, name)
