// Live output: the pieces of a command's output and of the next message, which stand in until the whole has come.

export function isPiece(event) {
  return event.kind === "output" || event.kind === "draft";
}

/** The events without the pieces whose whole has come. Those of one step become one, at the number of the last. */
export function withoutSpentPieces(events) {
  const whole = new Set();
  const isKept = (event) => {
    if (event.kind === "message" || event.kind === "correction") whole.add("");
    else if (event.kind === "command" && event.status !== "running") whole.add(event.item);
    return !isPiece(event) || !whole.has(event.item);
  };
  const kept = events.toReversed().filter(isKept).reverse();
  const byItem = Map.groupBy(kept.filter(isPiece), (piece) => piece.item);
  return kept.flatMap((event) => {
    const pieces = isPiece(event) && byItem.get(event.item);
    if (!pieces) return [event];
    const [{ seq, began = seq, at }] = pieces;
    return event === pieces.at(-1) ? [{ ...event, began, at, text: pieces.map(({ text }) => text).join("") }] : [];
  });
}

/** The step that a piece belongs to, with that piece added. `step` is missing if the piece is its first news. */
export function withPiece(step, piece) {
  const field = piece.kind === "draft" ? "text" : "output";
  const begun = step ?? { ...piece, seq: piece.began ?? piece.seq, text: "" };
  return { ...begun, [field]: begun[field] + piece.text };
}
