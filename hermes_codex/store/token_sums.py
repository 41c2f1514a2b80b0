"""The tokens of some index rows, added up. A page's sums are stored with its columns, so usage need not read rows."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from hermes_codex.base.files import Json

BY_SLOT, BY_CONVERSATION = "tokens_by_slot", "tokens_by_conversation"
SLOT = 900  # seconds: every time zone's hours and days are made of whole slots


def token_sums(rows: Iterable[Json]) -> dict[str, list[list[Any]]]:
    """Return two tables of sums over the rows that have tokens. A row from release 1.0 has only a total, and no model.

    BY_SLOT has a line for each owner, agent and model, followed by five arrays, so that a day is a slice of each: the
    starts of the slots in which the tasks ended, in order, and each slot's tasks, tokens, output and cached input.
    BY_CONVERSATION has each conversation's key, owner, tasks and tokens.
    """
    slots: defaultdict[tuple[Any, ...], dict[int, list[int]]] = defaultdict(dict)
    conversations: dict[tuple[Any, ...], list[int]] = {}
    for row in (row for row in rows if row["tokens"]):
        figures = [1, row["tokens"], row.get("output_tokens", 0), row.get("cached_tokens", 0)]
        add(slots[row["owner"], row["agent"], row.get("model")], int(row["updated"] // SLOT * SLOT), figures)
        add(conversations, (row["conversation"], row["owner"]), figures[:2])
    series = {key: sorted([start, *sums] for start, sums in own.items()) for key, own in slots.items()}
    return {
        BY_SLOT: [[*key, *zip(*own, strict=True)] for key, own in series.items()],
        BY_CONVERSATION: [[*key, *sums] for key, sums in conversations.items()],
    }


def add(table: dict[Any, list[int]], key: object, figures: list[int]) -> None:
    """Add figures to those under a key, place by place."""
    table[key] = list(map(operator.add, table[key], figures)) if key in table else figures
