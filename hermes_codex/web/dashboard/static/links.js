// The page's own addresses. They live in the fragment, so any of them can be bookmarked.

export const OVERVIEW = "#/";
export const LIST = "#/conversations";

export function conversationLink(key) {
  return `${LIST}/${key}`;
}

export function callLink(call) {
  return `${conversationLink(call.conversation)}/${encodeURIComponent(call.id)}`;
}

export function readRoute(hash) {
  const [, section, key, call] = hash.split("/");
  if (section !== "conversations") return { name: "overview" };
  return key
    ? { name: "conversation", key, call: call && new URLSearchParams(`id=${call}`).get("id") }
    : { name: "list" };
}
