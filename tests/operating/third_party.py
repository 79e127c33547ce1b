"""The doors of docs/writing-doors.md, put where a server finds them as it finds an installed package's."""

from tests.docs.pages import fences, write_file
from tests.operating.wire import stage_in

ENTRY_POINTS = """
[manydoor.doors]
lines = manydoor_lines.door:serve
web = manydoor_lines.web:serve
"""


def write_doors(site):
    """Write the page's JSON lines door as `lines`, and its HTTP door as `web`."""
    for opening, body in fences("docs/writing-doors.md"):
        if opening == "python":
            opening += " title=manydoor_lines/web.py"
        write_file(opening, body, site)
    info = site / "manydoor_lines-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: manydoor-lines\nVersion: 1\n")
    (info / "entry_points.txt").write_text(ENTRY_POINTS)


def stage_with_doors(root, config="", **env):
    write_doors(root / "site")
    return stage_in(root, config, PYTHONPATH=str(root / "site"), **env)
