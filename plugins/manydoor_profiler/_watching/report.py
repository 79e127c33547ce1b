"""The text about a run's watches, which comes before the verdict."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from manydoor_profiler._watching.novelty import Novelty
from manydoor_profiler._watching.target import Target

Hit = dict[str, Any]

# In characters: for one watch, for its first hit, and for a line of source or the name of a piece of work.
_ROOM, _ROOM_FOR_FIRST, _ROOM_FOR_LINE = 1400, 800, 140
_MAX_SHOWN = 5
_MAX_COMPARED = 500
_MAX_NOTES = 4
_OUTCOMES = ("yielded", "returned", "raised")


def report(targets: Sequence[Target], entries: Sequence[int | dict[str, Any]]) -> str:
    """Describe each watch, given the lines that the processes wrote."""
    counts = Counter(entry for entry in entries if isinstance(entry, int))
    records = [entry for entry in entries if isinstance(entry, dict)]
    # A call is written when it starts, and again when it ends.
    hits = {record["id"]: record for record in records if "id" in record}.values()
    stopped = {record["stopped"] for record in records if "stopped" in record}
    was_taken_up = any("process" in record for record in records)
    lines = []
    for number, target in enumerate(targets):
        own_hits = [hit for hit in hits if hit["target"] == number]
        shown = _chosen(target, own_hits[:_MAX_COMPARED])
        if counts[number]:
            summary = _summary(target, counts[number], len(shown), number in stopped)
        elif was_taken_up:
            summary = "not called." if target.function else "not reached."
        else:
            summary = "not watched, since no recorded process started or took work during the command."
        lines += [f"Watch {target.watch}: {summary}", f"  {target.place}  {_cut(target.source)}", *shown]
    notes = dict.fromkeys(record["note"] for record in records if "note" in record)
    if counts:
        lines.append("Watching slows the work down. Judge speed without it.")
    return "\n".join([*lines, *list(notes)[:_MAX_NOTES]])


def _summary(target: Target, count: int, shown: int, has_stopped: bool) -> str:
    times = "once" if count == 1 else f"{count} times"
    verb = "called" if target.function else "reached"
    sentences = [f"{verb} at least {times}." if has_stopped else f"{verb} {times}."]
    if count > shown:
        sentences.append(f"{count - shown} not shown; unlike ones come first.")
    if not target.function:
        sentences.append("Values are from before the line runs.")
    return " ".join(sentences)


def _chosen(target: Target, hits: list[Hit]) -> list[str]:
    """Return the text of the first hit, and of as many of the most unlike others as there is room for."""
    if not hits:
        return []
    first = hits[0]
    texts = {0: _described(target, first, None)}
    novelty = Novelty()
    novelty.learn(_telling(target, first))
    # Of hits with equal values, the earliest stands for all.
    earliest = {str(_everything(hit)): index for index, hit in reversed(list(enumerate(hits)))}
    others = sorted(set(earliest.values()) - {0})
    while others and len(texts) < _MAX_SHOWN:
        index = max(others, key=lambda other: novelty.score(_telling(target, hits[other])))
        others.remove(index)
        text = _described(target, hits[index], first)
        if len(texts) > 1 and sum(map(len, texts.values())) + len(text) > _ROOM:
            break
        novelty.learn(_telling(target, hits[index]))
        texts[index] = text
    return [text for _, text in sorted(texts.items())]


def _outcome(hit: Hit) -> dict[str, str]:
    return {name: hit[name] for name in _OUTCOMES if name in hit}


def _everything(hit: Hit) -> dict[str, str]:
    return {**hit["values"], **_outcome(hit)}


def _telling(target: Target, hit: Hit) -> dict[str, str]:
    return {name: text for name, text in hit["values"].items() if name in target.uses} or _everything(hit)


def _described(target: Target, hit: Hit, first: Hit | None) -> str:
    """Return a hit's lines. A later hit has only what differs from the first."""
    heading = f"  Hit {hit['hit']}"
    if hit["work"] and (first is None or hit["work"] != first["work"]):
        heading += f" in {_cut(hit['work'])}"
    if hit["caller"] and (first is None or hit["caller"] != first["caller"]):
        heading += f", called from {hit['caller']}"
    known = first["values"] if first else {}
    changed = {name: text for name, text in hit["values"].items() if known.get(name) != text}
    if len(changed) < len(hit["values"]):
        heading += ", where it differs"
    lines, left_out = [f"{heading}:"], []
    room = _ROOM_FOR_FIRST // 3 if first else _ROOM_FOR_FIRST
    for name, text in changed.items():
        line = f"    {name} = {text}"
        is_used = target.function or name in target.uses
        if len(line) <= room or (is_used and room > -_ROOM_FOR_LINE):
            lines.append(line)
            room -= len(line)
        else:
            left_out.append(name)
    if left_out:
        lines.append(f"    (no room for {_cut(', '.join(left_out))})")
    lines += [f"    {name} {text}" for name, text in _outcome(hit).items()]
    if target.function and "returned" not in hit and "raised" not in hit:
        lines.append("    (it had not ended)")
    return "\n".join(lines)


def _cut(text: str) -> str:
    return text if len(text) <= _ROOM_FOR_LINE else f"{text[:_ROOM_FOR_LINE]}…"
