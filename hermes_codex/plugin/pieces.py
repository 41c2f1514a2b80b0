"""Gives a turn a long text through several hooks, since Hermes shortens what any one hook adds."""

from __future__ import annotations

HOOKS = 10  # which carry about as much as Hermes lets a tool return
PIECE = 9_000  # characters; past 10,000, Hermes moves a hook's text to a file, and shows only its two ends
_JOINT = "\n\n"  # what Hermes puts between the texts of two hooks


class Pieces:
    """What is left to give each turn."""

    def __init__(self) -> None:
        self._left: dict[str, list[str]] = {}  # by turn

    def put(self, turn_id: str, text: str) -> None:
        self._left[turn_id] = _split(text)

    def give_next(self, turn_id: str = "", **_: object) -> dict[str, str] | None:
        """Return a turn's next piece, as a `pre_llm_call` hook that is registered HOOKS times."""
        piece, *rest = self._left.pop(turn_id, [""])
        if rest:
            self._left[turn_id] = rest
        return {"context": piece} if piece else None


def _split(text: str) -> list[str]:
    """Return a text in pieces, cut only at blank lines, so that Hermes joins them into the same text."""
    pieces: list[str] = []
    while len(text) > PIECE and len(pieces) < HOOKS - 1:
        cut = max(text.rfind(_JOINT, 1, PIECE), 0) or text.find(_JOINT, PIECE - 1, -1)
        if cut < 0:
            break
        pieces.append(text[:cut])
        text = text[cut + len(_JOINT) :]
    return [*pieces, text]
