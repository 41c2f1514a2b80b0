// Choosing files in a dialog, and sending them ahead of their message.

import { PageRefusal } from "./app.js";
import { h } from "./dom.js";

const PIECE = 2 ** 19; // bytes, so that each fits in one request
const ids = new WeakMap(); // each chosen file has its own, so no piece of another can be taken for it

/** It shows `holder.files`, which may have been chosen before the dialog was last closed. */
export function filesInput(holder, props) {
  queueMicrotask(() => {
    const [input, chosen] = [document.querySelector("dialog [type=file]"), new DataTransfer()];
    if (!input || input.files.length === holder.files.length) return;
    for (const file of holder.files) chosen.items.add(file);
    input.files = chosen.files;
  });
  const take = (event) => (holder.files = [...event.target.files]);
  return h("input", { type: "file", multiple: true, oninput: take, onchange: take, ...props });
}

/** Returns the ids by which a message names the files. It stops if the open dialog is closed meanwhile. */
export async function upload(app, holder) {
  const { dialog, t } = app;
  const { files } = holder;
  for (const file of files) {
    if (!ids.has(file)) ids.set(file, crypto.randomUUID());
    for (let offset = 0; offset === 0 || offset < file.size; offset += PIECE) {
      const data = await inBase64(file.slice(offset, offset + PIECE)).catch(() => {
        holder.files = [];
        throw new PageRefusal(t.fileChanged(file.name));
      });
      await app.api.post("/uploads", { id: ids.get(file), name: file.name, offset, data });
      if (app.dialog !== dialog || !document.querySelector("dialog").open) throw new PageRefusal(t.notSent);
    }
  }
  return files.map((file) => ids.get(file));
}

function inBase64(piece) {
  return new Promise((resolve, reject) => {
    const onload = (event) => resolve(event.target.result.split(",")[1] ?? "");
    Object.assign(new FileReader(), { onload, onerror: reject }).readAsDataURL(piece);
  });
}
