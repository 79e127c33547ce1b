"""The JSON document of a skill's file, as `--format json` prints it and the REST door sends it."""

from base64 import b64encode
from typing import Any

from manydoor.skills._files import Document
from manydoor.skills._library import Library
from manydoor.skills._skill import Skill


def document_json(library: Library, skill: Skill, document: Document) -> dict[str, Any]:
    """The file as `text`, or as `data` in base64, with its skill's summary and `files`.

    Raises `OSError` if one of the skill's files cannot be read.
    """
    shown = skill.to_json() | {"uri": document.uri, "mime_type": document.mime_type}
    text = document.text
    if text is None:
        shown["data"] = b64encode(document.data).decode()
    else:
        shown["text"] = text
    shown["files"] = [row._asdict() for row in library.manifest(skill, log_omissions=False)]
    if skill.untrusted:
        shown["revision"] = library.revision(skill)
    return shown
