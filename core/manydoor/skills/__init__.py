"""Agent Skills, as one door shows them. Keep one `Library` for the life of a door.

    library = Library(gateway)
    page = library.page(caller, cursor, valid_only=True)    # .skills, .next_cursor
    skill = library.get("skill://triage/SKILL.md", caller)  # or by name
    library.manifest(skill)                                 # each file's uri, digest and size
    library.read("triage", caller, "references/steps.md")   # or by the file's URI; .data, .text
    library.directory("skill://triage/references", caller)
    library.search("slow requests", caller)

The methods block and are thread-safe: on an event loop, run them through `app.in_thread`. They raise
`Unknown` for a name or URI that nothing answers to, and `Failure` with `permission_denied`,
`invalid_argument` or `too_large`, or `unavailable` for a mounted file that cannot be fetched and verified.
Every answer reflects local files as they are now, and bytes are never altered or redacted. A skill that
breaks the format's rules has `valid` false: MCP's Skills extension cannot carry it, and it works in every
other way.
"""

from manydoor.skills._files import Child, Document, SkillFile
from manydoor.skills._library import Library, Page
from manydoor.skills._remote import RemoteListing, RemoteSkill, RemoteSkills
from manydoor.skills._search import search_tools
from manydoor.skills._skill import Skill
from manydoor.skills._tools import TOOLS
from manydoor.skills._validation import findings, omissions

__all__ = [
    "TOOLS",
    "Child",
    "Document",
    "Library",
    "Page",
    "RemoteListing",
    "RemoteSkill",
    "RemoteSkills",
    "Skill",
    "SkillFile",
    "findings",
    "omissions",
    "search_tools",
]
