"""Agent Skills, for doors that serve them, mounts that bring them, and programs that install them.

A door reads them through the `Library` that its gateway has:

    library = gateway.skills
    page = library.page(caller, cursor, valid_only=True)    # .skills, .next_cursor
    skill = library.get("skill://triage/SKILL.md", caller)  # or by name
    library.manifest(skill)                                 # each file's uri, digest and size
    library.read("triage", caller, "references/steps.md")   # or by the file's URI; .data, .text
    library.directory("skill://triage/references", caller)
    library.search("slow requests", caller)

A mount implements `RemoteSkills`. `findings` and `omissions` check the skills of a project.

An installer changes the project's `Lock`, and asks an `Inventory` which skills there are under that lock.
It shares a few rules with the doors, so that what is installed agrees with what is served: which files
count (`is_served`, `LITTER`), when they have changed (`text_digest`), and how their text is read and made
harmless (`body_of`, `clip`, `without_code`, `without_inline_commands`).
"""

from typing import TYPE_CHECKING

from manydoor._exports import export_lazily

if TYPE_CHECKING:
    from manydoor._model.remote_skills import RemoteListing as RemoteListing
    from manydoor._model.remote_skills import RemoteSkill as RemoteSkill
    from manydoor._model.remote_skills import RemoteSkills as RemoteSkills
    from manydoor._model.remote_skills import SkillFile as SkillFile
    from manydoor._search.ranking import search_tools as search_tools
    from manydoor.skills._documents import document_json as document_json
    from manydoor.skills._files import Child as Child
    from manydoor.skills._files import Document as Document
    from manydoor.skills._files import text_digest as text_digest
    from manydoor.skills._folder import LITTER as LITTER
    from manydoor.skills._folder import is_served as is_served
    from manydoor.skills._frontmatter import body_of as body_of
    from manydoor.skills._inventory import Inventory as Inventory
    from manydoor.skills._library import Library as Library
    from manydoor.skills._library import Page as Page
    from manydoor.skills._local_library import LocalLibrary as LocalLibrary
    from manydoor.skills._lock import INSTALLED as INSTALLED
    from manydoor.skills._lock import LOCK as LOCK
    from manydoor.skills._lock import MIRRORED as MIRRORED
    from manydoor.skills._lock import Lock as Lock
    from manydoor.skills._lock import LockRecord as LockRecord
    from manydoor.skills._markdown import clip as clip
    from manydoor.skills._markdown import without_code as without_code
    from manydoor.skills._markdown import without_inline_commands as without_inline_commands
    from manydoor.skills._skill import Skill as Skill
    from manydoor.skills._tools import TOOLS as TOOLS
    from manydoor.skills._validation import findings as findings
    from manydoor.skills._validation import omissions as omissions

export_lazily(__name__)
