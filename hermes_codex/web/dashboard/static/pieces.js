// Live output: the pieces of a command's output and of the next message, which stand in until the whole has come.

const MAX_PIECES = 200; // as many as the bridge keeps

export function isPiece(event) {
  return event.kind === "output" || event.kind === "draft";
}

/** The bridge drops the same ones, but tells only of what is new. */
export function withoutSpentPieces(events) {
  const whole = new Set();
  let pieces = 0;
  const isKept = (event) => {
    if (event.kind === "message" || event.kind === "correction") whole.add("");
    else if (event.kind === "command" && event.status !== "running") whole.add(event.item);
    return !isPiece(event) || (!whole.has(event.item) && (pieces += 1) <= MAX_PIECES);
  };
  return events.toReversed().filter(isKept).reverse();
}

/** The step that a piece belongs to, with that piece added. `step` is missing if the piece is its first news. */
export function withPiece(step, piece) {
  const field = piece.kind === "draft" ? "text" : "output";
  const begun = step ?? { ...piece, text: "" };
  return { ...begun, [field]: begun[field] + piece.text };
}
