// Talks to the bridge.

import { PARTS, withParts } from "./sentences.js";
import { recall, remember } from "./storage.js";

/** `status` is 0 if the bridge could not be reached. */
export class ApiError extends Error {
  constructor(status, message, parts, kind) {
    super(message);
    this.status = status;
    this.isOutdated = kind === "outdated"; // what it was meant for has changed
    this[PARTS] = parts;
  }
}

export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value || value === 0);
  return given.length ? `${path}?${new URLSearchParams(given)}` : path;
}

export class Api {
  constructor(onRefused) {
    this.key = recall("key");
    this.onRefused = onRefused;
  }

  /** Trade a ticket, the token or an older key for a fresh key. False if the bridge refuses it. */
  async signIn(credential) {
    if (!/^[ -~]*$/.test(credential)) return false; // no header could carry it
    const response = await send("/ui/key", credential, { method: "POST" });
    if (!response.ok) return false;
    this.key = (await response.json()).key;
    remember("key", this.key);
    return true;
  }

  async get(path) {
    return withParts(await whole((await this.request(path)).json()));
  }

  async post(path, body = {}) {
    return withParts(await whole((await this.request(path, { method: "POST", body: JSON.stringify(body) })).json()));
  }

  async blob(path) {
    return whole((await this.request(path)).blob());
  }

  /** Server-sent events, by `fetch` because EventSource cannot send the key. A heartbeat comes as null. */
  async *messages(path, signal) {
    const reader = (await this.request(path, { signal })).body.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let piece; !(piece = await whole(reader.read())).done;) {
      const lines = piece.value.split("\n");
      lines[0] = rest + lines[0];
      rest = lines.pop();
      for (const line of lines.filter(Boolean)) yield line.startsWith("data:") ? withParts(JSON.parse(line.slice(5))) : null;
    }
  }

  async request(path, options = {}) {
    const response = await send(path, this.key, options);
    if (response.ok) return response;
    if (response.status === 401) this.onRefused();
    const problem = await whole(response.json());
    throw new ApiError(response.status, problem.message ?? problem.error.message, withParts(problem)[PARTS], problem.error);
  }
}

function send(path, credential, options) {
  const headers = { "Content-Type": "application/json", Authorization: `Bearer ${credential}` };
  return whole(fetch(path, { ...options, headers }));
}

async function whole(transfer) {
  try {
    return await transfer;
  } catch (error) {
    throw new ApiError(0, error.message);
  }
}
