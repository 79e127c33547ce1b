"""Choose the profiles that a ranking reads: all of them, or a sample that stands for them all."""

import sqlite3
from collections import Counter
from collections.abc import Hashable, Sequence

from manydoor_profiler._analysis.queries import Conditions, where_clause

MAX_READ = 400
#: What the runs of one route, test, job or command have in common, in SQL.
NAME = "coalesce(route, iif(kind = 'request', substr(url, 1, instr(url || '?', '?') - 1), url))"
SAME_WORK = f"app, kind, method, {NAME}"


def selection(db: sqlite3.Connection, conditions: Conditions) -> dict[str, float]:
    """Return the ids of at most `MAX_READ` profiles, and how many profiles each stands for."""
    where, values = where_clause(conditions)
    # Like profiles lie together, so that even steps through them take some of each sort.
    query = f"""
        SELECT id, ms, queries, state, status, exception, app, kind, method, {NAME}
        FROM profiles {where} ORDER BY state, status, exception, {SAME_WORK}, queries, ms, id
    """
    rows = db.execute(query, values).fetchall()
    if len(rows) <= MAX_READ:
        return {row["id"]: 1 for row in rows}
    return _sample(_importance(rows))


def _importance(rows: list[sqlite3.Row]) -> dict[str, float]:
    """Give each profile an equal part, and more for its time, its queries and being of a rare sort."""
    ids, times, queries, *columns = zip(*rows, strict=True)
    states, statuses, exceptions, *work = columns
    outcomes = list(zip(states, statuses, exceptions, strict=True))
    outcomes_of_work = list(zip(outcomes, *work, strict=True))
    measures = [[1] * len(ids), times, queries, _rarity(outcomes), _rarity(outcomes_of_work)]
    shares = zip(*map(_shares, measures), strict=True)
    return dict(zip(ids, map(sum, shares), strict=True))


def _rarity(sorts: Sequence[Hashable]) -> list[float]:
    counts = Counter(sorts)
    return [1 / counts[sort] for sort in sorts]


def _shares(amounts: Sequence[float]) -> list[float]:
    total = sum(amounts) or 1
    return [amount / total for amount in amounts]


def _sample(importance: dict[str, float]) -> dict[str, float]:
    """Draw a systematic sample, in which a profile's chance is in proportion to its importance.

    Each is weighted by the inverse of its chance, so that being favoured does not raise its rank.
    """
    weights: dict[str, float] = {}
    remaining = sum(importance.values())
    step = remaining / MAX_READ
    # One that is larger than a step is certain to be drawn, and stands only for itself.
    for id in sorted(importance, key=importance.__getitem__, reverse=True)[: MAX_READ - 1]:
        if importance[id] < step:
            break
        weights[id] = 1
        remaining -= importance[id]
        step = remaining / (MAX_READ - len(weights))
    until_next = step / 2
    for id in [id for id in importance if id not in weights]:
        until_next -= importance[id]
        if until_next <= 0:
            weights[id] = step / importance[id]
            until_next += step
    return weights
