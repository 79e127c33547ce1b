"""A project on disk with a `shop` plugin, for the tests of skills and of agent set-up."""

import os
from pathlib import Path

from manydoor import App

SHOP = '''
from pydantic import BaseModel
from manydoor import Plugin

plugin = Plugin("shop", instructions="Use for questions about orders.", {options})

class Filter(BaseModel):
    status: str = "open"

@plugin.tool(read_only=True)
def search_orders(limit: int = 20, filter: Filter | None = None, dry_run: bool = False) -> int:
    """Find what was bought."""
    return limit

@plugin.tool(destructive=True)
def purge() -> None:
    """Forget everything."""
'''


def skill_text(name, description="Use when testing.", body="Body.\n"):
    return f"---\nname: {name}\ndescription: {description}\n---\n{body}"


class Project:
    def __init__(self, root, config="", options='skills="shipped"'):
        self.root = Path(root)
        self.configure(config)
        self.write("shop.py", SHOP.format(options=options))
        for folder in ("skills", "shipped"):
            (self.root / folder).mkdir(exist_ok=True)

    def configure(self, config="", skills='["skills"]'):
        self.write("manydoor.toml", f'load = ["shop.py"]\nskills = {skills}\n{config}')

    def write(self, path, content):
        (file := self.root / path).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return file

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def skill(self, folder, description="Use when testing.", body="Body.\n"):
        return self.write(f"{folder}/SKILL.md", skill_text(Path(folder).name, description, body))

    def gateway(self, door="cli"):
        return App(self.root, installed=False).gateway(door)

    def library(self, door="cli"):
        return self.gateway(door).skills

    def tree(self):
        """Every file's bytes and every link's target, outside the private folder and Python's caches."""
        return {
            path.relative_to(self.root).as_posix(): os.readlink(path)
            if path.is_symlink()
            else path.read_bytes()
            for path in self.root.rglob("*")
            if (path.is_symlink() or path.is_file())
            and not {".manydoor", ".git", "__pycache__"} & set(path.parts)
        }
