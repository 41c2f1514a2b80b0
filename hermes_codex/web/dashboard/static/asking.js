// What a running agent waits for, the buttons that decide it, and the corrections that it has yet to see.

import { h } from "./dom.js";
import { Draft } from "./drafts.js";
import { icon } from "./icons.js";
import { button, notice, time } from "./parts.js";
import { actionPath } from "./sending.js";

const WHO = { code: "by_dashboard", text: "the user, on the dashboard", fields: {} };
const BY = { by: WHO.text, worded: { by: [WHO] } };
const SETTLE_MS = 600; // a press this soon after another request closed, here or elsewhere, was meant for that one
const PASSPHRASE_WANTED = 403;
const PASSPHRASE_UNSET = 412;

export function requestHeading(app, call) {
  return app.t.asks[call.request.kind](call.to);
}

/** The whole request, never folded or reworded. Each button names it, so a late press cannot decide the next one. */
export function requestView(app, call) {
  const { t } = app;
  const { request } = call;
  const draft = Draft.of(app, `request.${request.id}`);
  const fact = (name, value) => value && h("div", null, h("dt", null, name), h("dd", null, value));
  return h(
    "div",
    { key: request.id, class: "request is-input_required", role: "group", "aria-label": requestHeading(app, call) },
    h("p", { class: "badge" }, icon("input_required"), requestHeading(app, call)),
    h(request.kind === "question" ? "p" : "pre", { class: "plain request-subject" }, request.subject),
    h(
      "dl",
      null,
      fact(t.folder, request.folder && h("code", null, request.folder)),
      fact(t.itsReason, request.reason),
      fact(t.ifApproved, app.word(request, "allows")),
      fact(t.openUntil, [time(app, request.until, app.format.moment(request.until)), " ", t.thenGoesOn]),
    ),
    request.kind === "question" ? answerForm(app, call, draft) : decisionForm(app, call, draft),
    h("div", { role: "alert" }, draft.problem && notice("danger", draft.problem)),
  );
}

/** Enter in the reason denies. Only the button itself approves, or Enter in the passphrase. */
function decisionForm(app, call, draft) {
  const { t } = app;
  const approve = () => decide(app, call, draft, "approve", "", draft.passphrase);
  return [
    app.wantsPassphrase && form(approve, passphraseField(draft, t.passphrase)),
    form(
      () => decide(app, call, draft, "deny", draft.fields.text),
      button(t.approve, approve, { kind: "primary", "aria-disabled": draft.busy }),
      button(t.deny, null, { type: "submit", "aria-disabled": draft.busy }),
      textField(draft, t.denyReason),
    ),
  ];
}

/** It is not among the draft's fields, which the browser writes to disk, where a run could read them. */
function passphraseField(draft, label) {
  const oninput = (event) => (draft.passphrase = event.target.value);
  const props = { type: "password", autocomplete: "one-time-code", placeholder: label, "aria-label": label };
  return h("input", { value: draft.passphrase ?? "", oninput, ...props });
}

function answerForm(app, call, draft) {
  const { t } = app;
  const answer = (text) => settle(app, call, draft, actionPath(call, "answer"), { text });
  return [
    call.request.choices.length > 0 &&
      h(
        "div",
        { class: "actions choices" },
        call.request.choices.map((choice) => button(choice, () => answer(choice), { "aria-disabled": draft.busy })),
      ),
    form(
      () => answer(draft.fields.text),
      textField(draft, t.yourAnswer, { required: true }),
      button(t.answer, null, { type: "submit", kind: "primary", "aria-disabled": draft.busy }),
      button(t.noAnswer, () => decide(app, call, draft, "deny", ""), { "aria-disabled": draft.busy }),
    ),
  ];
}

function form(act, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    act();
  };
  return h("form", { class: "actions", onsubmit }, content);
}

function textField(draft, label, props) {
  const oninput = (event) => draft.set("text", event.target.value);
  return h("input", { value: draft.fields.text, oninput, placeholder: label, "aria-label": label, ...props });
}

function decide(app, call, draft, decision, reason, passphrase) {
  return settle(app, call, draft, `/tasks/${encodeURIComponent(call.id)}/decision`, { decision, reason, passphrase });
}

async function settle(app, call, draft, path, body) {
  const { id } = call.request;
  const last = app.lastDecided;
  if (draft.busy || (last && last.id !== id && performance.now() - last.at < SETTLE_MS)) return;
  app.lastDecided = { id, at: performance.now() };
  Object.assign(draft, { busy: true, problem: "", passphrase: "" });
  const place = document.activeElement.closest(".request");
  document.activeElement.closest(".call, .needs")?.focus({ preventScroll: true }); // the button is about to go
  app.draw();
  try {
    app.say(app.word(await app.api.post(path, { ...body, request: id, ...BY }), "message"));
  } catch (error) {
    const { t } = app;
    const isWanted = error.status === PASSPHRASE_WANTED;
    const wanted = isWanted && (body.passphrase ? t.wrongPassphrase : t.passphraseWanted);
    const unset = error.status === PASSPHRASE_UNSET && t.passphraseUnset;
    Object.assign(draft, { busy: false, problem: wanted || unset || app.explain(error) });
    app.wantsPassphrase ||= isWanted;
    if (app.active.get(call.id)?.request?.id !== id) app.say(draft.problem);
    app.draw(() => isWanted && place?.querySelector("[type=password]")?.focus());
  }
}

/** One that the agent has seen is a step in the timeline. */
export function unseenCorrections(app, call) {
  return call.unheard.map(({ id, text }) =>
    h(
      "div",
      { key: id, class: "unheard" },
      notice("info", h("strong", null, app.t.notSeenYet(call.to)), h("p", { class: "plain" }, text)),
    ),
  );
}

export function decisionsView(app, { decisions }) {
  const { t } = app;
  const account = (one) => [app.word(one, "by"), one.text && `“${app.word(one, "text")}”`].filter(Boolean).join(" · ");
  const row = ({ verdict, subject, ...decision }) =>
    h(
      "li",
      { class: "file" },
      h("span", { class: verdict === "approved" ? "badge is-warning" : "hint" }, t.verdicts[verdict] ?? verdict),
      h("code", null, subject),
      h("span", { class: "hint" }, account(decision)),
    );
  return h(
    "div",
    { class: "card receipt decisions" },
    h("div", { class: "spread receipt-head" }, h("h3", null, t.requests(decisions.length))),
    h("ul", null, decisions.map(row)),
  );
}
