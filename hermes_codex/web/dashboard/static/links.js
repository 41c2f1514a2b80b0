// The page's own addresses. They live in the fragment, so any of them can be bookmarked.
// After a "?" come the search and the filters, which each link carries on unless it is given others.

import { withQuery } from "./api.js";

export function overviewLink() {
  return withQuery("#/", readQuery());
}

export function listLink(query = readQuery()) {
  return withQuery("#/conversations", query);
}

export function conversationLink(key) {
  return withQuery(`#/conversations/${key}`, readQuery());
}

export function callLink(call, query = readQuery()) {
  return withQuery(`#/conversations/${call.conversation}/${encodeURIComponent(call.id)}`, query);
}

export function readRoute() {
  const [, section, key, call] = place().split("/");
  if (section !== "conversations") return { name: "overview" };
  return key
    ? { name: "conversation", key, call: call && new URLSearchParams(`id=${call}`).get("id") }
    : { name: "list" };
}

export function readQuery() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(place().length)));
}

/** It adds no step to the history, so that Back leaves the page and does not undo each letter typed. */
export function writeQuery(query) {
  history.replaceState(null, "", withQuery(place() || "#/", query));
}

function place() {
  return location.hash.split("?")[0];
}
