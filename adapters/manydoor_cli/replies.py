"""Prints a reply, or saves it to a file. Notes about a reply go to stderr, so that stdout can be copied."""

import os
from base64 import b64decode
from pathlib import Path
from typing import Any

from manydoor import Failure, Reply
from manydoor.doors import beside_result, printable, reply_json
from manydoor_cli.console import Console

Block = dict[str, Any]

STDOUT = "-"
# Descriptor 1 is stderr by the time that a tool runs, so these names must not be opened.
_NAMES_OF_STDOUT = (STDOUT, "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1")


def choose_output(console: Console, output: str | None) -> str | None:
    """Return what `--output` means: `STDOUT`, an absolute path, or None.

    Call it before the tool runs, since that may change the working directory.

    Raises:
        Failure: The result would have nowhere to go.
    """
    if not output:
        return None
    if output in _NAMES_OF_STDOUT:
        if console.json or console.stdio.output.isatty():
            message = f"`--output {output}` writes raw bytes: redirect stdout, without --format json."
            raise Failure(message, "invalid_argument")
        return STDOUT
    file = Path(output)
    if not file.parent.is_dir():
        raise Failure(f"The folder of {output} does not exist.", "invalid_argument")
    if not os.access(file if file.exists() else file.parent, os.W_OK):
        raise Failure(f"{output} cannot be written: permission denied.", "invalid_argument")
    return os.path.abspath(output)


def show(console: Console, reply: Reply, output: str | None) -> None:
    """Deliver a reply in the console's format, or to `output` as `choose_output` gave it.

    Raises:
        Failure: It could not be written. An existing file is left as it was.
        BrokenPipeError: The reader of stdout has left.
    """
    try:
        if output:
            _save(console, reply, output)
        elif console.json or reply.task:
            console.write(reply_json(reply))
        else:
            _print(console, reply)
    except BrokenPipeError:
        raise  # The reader, such as `head`, has seen enough.
    except OSError as error:
        place = error.filename or "stdout"
        message = f"{reply.spec.name} did run, but its result was not written to {place}: {error.strerror}."
        raise Failure(message) from None
    if reply.notice and not console.json:
        console.note(reply.notice)


def _print(console: Console, reply: Reply) -> None:
    to_file = console.stdout_is_a_file()
    document = _sole_document(reply)
    if to_file and not reply.untrusted and not reply.content:
        if isinstance(document, bytes):
            console.write_bytes(document)
            return
        # One line still gets its line end, so that a loop or `>>` collects a line for each call.
        if document is not None and "\n" in document and not _is_bytes(reply):
            console.write_bytes(document.encode())
            return
    text = _as_text(console, reply)
    console.write(reply.fenced(text.removesuffix("\n")) if reply.untrusted else text)
    if document is not None and console.stdout_is_redirected():
        changes = _changes(reply, document, to_file)
        if changes:
            console.note(f"(not an exact copy: {', '.join(changes)}; --output FILE writes one)")


def _changes(reply: Reply, document: str | bytes, to_file: bool) -> list[str]:
    """How the printed form of a document differs from it.

    A pipe is mostly read by an agent or a script, so the changes that those expect or can see for
    themselves are reported only for a file.
    """
    changes = []
    if to_file and reply.untrusted:
        changes.append("it is fenced as untrusted")
    if to_file and reply.content:
        changes.append("other content follows it")
    if isinstance(document, bytes):
        return changes
    if to_file and _is_bytes(reply):
        changes.append("it is in base64")
    if printable(document) != document:
        changes.append("control characters are spelled out")
    # Nobody is surprised that a single line gets its line end.
    if "\n" in document and not document.endswith("\n") and not reply.untrusted:
        changes.append("a final newline was added")
    return changes


def _as_text(console: Console, reply: Reply) -> str:
    from manydoor_cli.values import render  # `--format json` does without it.

    parts = [] if reply.is_content else [render(reply.value)]
    parts += [block_text(console, block) for block in (*_result_blocks(reply), *reply.content)]
    return _joined(parts)


def _joined(parts: list[str]) -> str:
    """Start each part on a line of its own."""
    present = [part for part in parts if part]
    if not present:
        return ""
    *earlier, last = present
    return "\n".join([*(part.removesuffix("\n") for part in earlier), last])


def block_text(console: Console, block: Block) -> str:
    """A block's text. Binary data is saved, and the text says where. Raises `OSError` if that fails."""
    if "role" in block:
        return f"{block['role']}: {block_text(console, block['content'])}"
    if "text" in block:
        return str(block["text"])
    data = b64decode(block["data"])
    saved = f"Saved {block['mime_type']}, {len(data)} bytes, to {_save_temporary(data, block['mime_type'])}"
    if console.stdout_is_a_file():
        console.note(saved)
        return ""
    return saved


def _save_temporary(data: bytes, mime_type: str) -> str:
    from mimetypes import guess_extension
    from tempfile import mkstemp

    from manydoor.toolkit import replace_file

    descriptor, path = mkstemp(prefix="manydoor-", suffix=guess_extension(mime_type) or ".bin")
    os.close(descriptor)
    try:
        replace_file(path, data)
    except OSError:
        os.unlink(path)
        raise
    return path


def _save(console: Console, reply: Reply, output: str) -> None:
    data = _exact_bytes(reply)
    if output == STDOUT:
        console.write_bytes(data)
    else:
        from manydoor.toolkit import replace_file

        replace_file(output, data)
    if console.json:
        console.emit({"result": {"saved": output, "bytes": len(data)}} | beside_result(reply), "")
        return
    tell = console.note if output == STDOUT else console.write
    if output != STDOUT:
        console.write(f"Saved {len(data)} bytes to {output}")
    beside = _joined([block_text(console, block) for block in reply.content])
    if beside:
        tell(reply.fenced(beside))


def _exact_bytes(reply: Reply) -> bytes:
    """A string or a single block as it is, bytes decoded, and any other result as JSON."""
    document = _sole_document(reply)
    if document is None:
        return reply.json.encode()
    if isinstance(document, bytes):
        return document
    return b64decode(document) if _is_bytes(reply) else document.encode()


def _sole_document(reply: Reply) -> str | bytes | None:
    """What the result holds, if it is a string or a single block."""
    if not reply.is_content:
        return reply.value if isinstance(reply.value, str) else None
    blocks = _result_blocks(reply)
    if len(blocks) != 1 or reply.spec.kind == "prompt":
        return None
    return b64decode(blocks[0]["data"]) if "data" in blocks[0] else str(blocks[0]["text"])


def _result_blocks(reply: Reply) -> list[Block]:
    if not reply.is_content:
        return []
    return reply.value if isinstance(reply.value, list) else [reply.value]


def _is_bytes(reply: Reply) -> bool:
    """Whether a string result is the base64 of `bytes`."""
    return "contentEncoding" in (reply.spec.output_schema or ())
