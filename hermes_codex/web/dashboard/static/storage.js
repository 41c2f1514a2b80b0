// What this browser remembers. Where storage is blocked, the page works on and forgets.

const PREFIX = "hermes-codex-bridge.";

export function recall(name) {
  try {
    return localStorage.getItem(PREFIX + name) ?? "";
  } catch {
    return "";
  }
}

export function remember(name, value) {
  try {
    if (value) localStorage.setItem(PREFIX + name, value);
    else localStorage.removeItem(PREFIX + name);
  } catch {
    // See above.
  }
}
