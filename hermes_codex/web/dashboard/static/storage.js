// What this browser remembers. Where storage is blocked, the page works on and forgets.

const PREFIX = "hermes-codex-bridge.";

/** For `where`: kept across a reload, and gone with the tab. */
export const IN_TAB = "sessionStorage";

export function recall(name, where = "localStorage") {
  try {
    return window[where].getItem(PREFIX + name) ?? "";
  } catch {
    return "";
  }
}

export function remember(name, value, where = "localStorage") {
  try {
    if (value) window[where].setItem(PREFIX + name, value);
    else window[where].removeItem(PREFIX + name);
  } catch {
    // See above.
  }
}
