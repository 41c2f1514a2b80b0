"""The tools of `hermes-codex-bridge mcp`. A task belongs to the bridge, so it outlives the call and this server."""

from __future__ import annotations

import contextlib
import uuid
from collections.abc import Mapping
from urllib.parse import quote

from hermes_codex.a2a.standard import handouts_in
from hermes_codex.access.origin import Origin, origin_of
from hermes_codex.base.errors import BridgeError, Conflict, InvalidParams, StorageError, Unavailable
from hermes_codex.base.files import Json, key_for
from hermes_codex.base.invocation import as_typed
from hermes_codex.base.loose import object_at
from hermes_codex.base.state_dir import StateDir
from hermes_codex.base.system import host
from hermes_codex.base.system.wakefulness import awake_time
from hermes_codex.base.text import clip, count, one_line
from hermes_codex.clients.bridge import on_demand
from hermes_codex.clients.bridge.client import BridgeClient, Missing, Refused
from hermes_codex.clients.codex import delivery
from hermes_codex.clients.codex.threads import Verdict
from hermes_codex.clients.http import NoAnswer, NotSent
from hermes_codex.core.handouts import Handout
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.verbs import Verb, Waits, read_verb
from hermes_codex.mcp import wording
from hermes_codex.mcp.catalog import MAX_REPLY, Call, text_result
from hermes_codex.mcp.codex_catalog import LONGEST_WAIT_MS
from hermes_codex.mcp.log import log
from hermes_codex.mcp.progress import showing_progress
from hermes_codex.store.inbox import Box

MESSAGES_BUDGET = 40_000  # characters a call; clients cut longer results, and what they cut would be lost
SHORTEST_DELIVERY = 15.0  # an open thread looks at its queue every 10 s
_OPEN_FILES = 2_048  # for as many calls as a session takes at once
RECURSION_REFUSED = (
    "You are working on a task that came through the bridge, so you cannot use the bridge yourself: the tasks could "
    "loop, or wait for each other. Nothing was done. Do the work yourself, and put any question in your final answer."
)


class AskCodex:
    def __init__(self, environ: Mapping[str, str], state_flag: str | None, codex: str, client: str) -> None:
        """Make the tools. `codex` and `client` are the flags of those names, and may be blank."""
        self._environ, self._codex, self._client = environ, codex, client
        self._state = StateDir.locate(environ, state_flag)
        self._bridge = BridgeClient(self._state)
        with contextlib.suppress(OSError, ValueError):
            host.allow_many_files(_OPEN_FILES)

    def run(self, tool: str, call: Call) -> Json:
        if origin_of(call.meta, self._environ, self._state) is not Origin.USER:
            raise Conflict(RECURSION_REFUSED)
        handlers = {
            "ask_codex": self._deliver if "thread_id" in call.arguments else self._ask,
            "wait_for_codex": self._wait,
            "get_messages": self._messages,
            "cancel_codex": self._cancel,
            "steer_codex": self._steer,
            "peers": self._peers,
        }
        try:
            return handlers[tool](call)
        except BridgeError as error:
            raise type(error)(as_typed(str(error))) from None

    def _ask(self, call: Call) -> Json:
        arguments, deadline = call.arguments, awake_time() + _seconds(call, "wait_ms")
        context = wording.bridge_context(arguments.get("context_id") or str(uuid.uuid4()))
        options: Json = {name: arguments[name] for name in OPTIONS if name in arguments}
        options |= {"sender": call.client or "an MCP client", "inbox": self._client or call.client}
        options["after"] = list(map(wording.bridge_context, arguments.get("after", ())))
        with showing_progress(call, "Codex"):
            self._need_bridge()
            if call.cancelled.is_set():
                raise Unavailable("The call was cancelled before the task was sent. Nothing was run.")
            try:
                task = self._bridge.submit(arguments["text"], context, options)
            except NoAnswer as error:
                check = "The task may have been accepted: look at `hermes-codex-bridge tasks` before you ask again."
                raise NoAnswer(f"{error} {check}") from None
            if (sent := read_verb(arguments["text"])) and not sent.verb.is_task:
                return self._after_verb(call, sent.verb, task, deadline)
            notes = [] if task["metadata"].get("inbox") else self._remember(call, task["id"])
            deadline = 0 if _is_paused(task["metadata"]) else deadline
            return self._follow(
                call, task["id"], deadline, notes, known={"remarks": task["metadata"].get("remarks", [])}
            )

    def _after_verb(self, call: Call, verb: Verb, task: Json, deadline: float) -> Json:
        """Return the result of a message that starts no agent. `task` is the bridge's reply to it."""
        if task["metadata"].get("ephemeral"):
            result = text_result(task["artifacts"][0]["parts"][0]["text"])
            return result | {"content": [*result["content"], *map(_file_block, handouts_in(task))]}
        state, notes = task["status"]["state"], [f"[note] {note}" for note in task["metadata"].get("notices", [])]
        if verb.carries_prompt:
            return self._after_steer(task)
        if verb.is_for_a_run:
            return self._follow(call, task["id"], deadline, [], known=task["metadata"])
        if "finished_at" in task and not (verb.waits is Waits.FOR_END and state == "TASK_STATE_CANCELED"):
            # An earlier answer must not pass for the answer to this call.
            raise InvalidParams(
                f'No task is running there: "{task["summary"]}" has ended. '
                f"To get its result, call wait_for_codex with task_id {task['id']}."
            )
        if verb.waits is Waits.FOR_NEWS:
            return self._follow(call, task["id"], deadline, [], known=task["metadata"])
        shown = self._bridge.get("tasks", task["id"])
        if shown["final"]:
            self._hand_over(call, task["id"], shown["inbox"])
        return text_result(*wording.blocks(shown), *notes)

    def _steer(self, call: Call) -> Json:
        options = {"sender": call.client or "an MCP client", "inbox": self._client or call.client}
        text, task_id = f"/steer {call.arguments['text']}", self._named_task(call)["id"]
        return self._after_steer(self._bridge.submit(text, options=options, task_id=task_id))

    def _after_steer(self, task: Json) -> Json:
        account = "".join(task["metadata"].get("notices", [])[:1])
        return text_result(f"{account} For its answer, call wait_for_codex with task_id {task['id']}.")

    def _wait(self, call: Call) -> Json:
        deadline = awake_time() + _seconds(call, "timeout_ms")
        with showing_progress(call, "Codex"):
            task = self._named_task(call)
            return self._follow(call, task["id"], deadline, [], known=task)

    def _cancel(self, call: Call) -> Json:
        task_id = self._named_task(call)["id"]
        self._bridge.rpc("CancelTask", {"id": task_id})
        task = self._bridge.get("tasks", task_id)
        if not task["final"]:
            return text_result(f"The task is being stopped. wait_for_codex gives its end. ({wording.ids(task)})")
        self._hand_over(call, task_id, task.get("inbox", ""))
        late = [] if task["state"] == "canceled" else [f"Not canceled: it had already ended as {task['state']}."]
        return text_result(*late, *wording.blocks(task))

    def _messages(self, call: Call) -> Json:
        self._need_bridge()
        messages = {task_id: self._message(task_id) for task_id in self._inbox(call).task_ids()}
        answers: list[str] = []
        unfinished, left = [], 0
        # Only now, when nothing can fail any more, is anything taken out of the inbox.
        for task_id, (is_final, blocks) in messages.items():
            if not is_final:
                unfinished += blocks
            elif answers and sum(map(len, answers + blocks)) > MESSAGES_BUDGET:
                left += 1
            elif self._hand_over(call, task_id):
                answers += blocks
        more = [f"[note] {count(left, 'more answer')} to collect: call get_messages again."] if left else []
        return text_result(*(answers or ["No finished answer is waiting."]), *more, *unfinished)

    def _message(self, task_id: str) -> tuple[bool, list[str]]:
        """Return whether a task has ended, and what to say of it."""
        try:
            task = self._bridge.get("tasks", task_id)
        except Missing as error:
            return True, [f"[gone] The answer to task {task_id} can no longer be had. {error}"]
        except Refused as error:
            return False, [f"[unreadable] The bridge cannot show task {task_id} just now. {error}"]
        heading = f'[{task["state"]}] "{task["title"]}" ({wording.ids(task)})'
        return task["final"], [heading, *(wording.blocks(task) if task["final"] or task.get("request") else [])]

    def _peers(self, call: Call) -> Json:
        self._need_bridge()
        return text_result(wording.peers(self._bridge.get("status"), len(self._inbox(call).task_ids())))

    def _deliver(self, call: Call) -> Json:
        if clash := [name for name in ("context_id", *OPTIONS) if name in call.arguments]:
            raise InvalidParams(f"A thread has its own history, folder and sandbox. Leave out {' and '.join(clash)}.")
        label = one_line(self._client or call.client or "an MCP client", delivery.MAX_LABEL)
        timeout = max(_seconds(call, "wait_ms"), SHORTEST_DELIVERY)
        letter = delivery.Letter(call.arguments["thread_id"], call.arguments["text"], label, timeout)
        with showing_progress(call, "the Codex thread"):
            result = delivery.deliver(letter, self._state, self._environ, self._codex, call.cancelled, log)
        if result.verdict is not Verdict.RECEIVED:
            return text_result(f"[{result.verdict.value}] {result.account}", failed=True)
        return text_result(*([clip(result.reply, MAX_REPLY)] if result.reply else []), f"[note] {result.account}")

    def _follow(self, call: Call, task_id: str, deadline: float, notes: list[str], known: Json) -> Json:
        """Wait for a task, a request or a new remark of its agent, or a pause. `known` is what it had before."""

        def has_paused(page: Json) -> bool:
            has_new_remark = page["remarks"] > len(known.get("remarks", ()))
            is_new_pause = _is_paused(page) and page["waiting"] != known.get("waiting")
            return bool(page["request"] or has_new_remark or is_new_pause)

        def show(event: Json) -> None:
            if event["kind"] in ("command", "tool", "file_change") and event.get("status") != "completed":
                call.progress(one_line(f"{event['kind']}: {event['text']}"))

        try:
            task = self._bridge.follow(task_id, show, deadline - awake_time(), call.cancelled, has_paused)
        except (NotSent, NoAnswer) as error:
            advice = f"The task is unharmed, so do not ask again. Call wait_for_codex with task_id {task_id}."
            raise Unavailable(f"{error}\n{advice}") from None
        if not task["final"]:
            return text_result(*wording.blocks(task), *notes)
        self._hand_over(call, task_id, task.get("inbox", ""))
        return text_result(*wording.blocks(task), failed=wording.has_failed(task))

    def _remember(self, call: Call, task_id: str) -> list[str]:
        """Put a task in the inbox, where the bridge could not. Return a note if that fails too."""
        try:
            self._inbox(call).add(task_id)
        except StorageError as error:
            return [f"[note] get_messages will not list this task ({error}), so keep its task_id."]
        return []

    def _hand_over(self, call: Call, task_id: str, inbox: str = "") -> bool:
        """Mark an answer as collected. False if another call was first, or this one was cancelled and is not read."""
        box = Box(self._state, inbox) if inbox else self._inbox(call)
        return not call.cancelled.is_set() and box.take(task_id)

    def _named_task(self, call: Call) -> Json:
        self._need_bridge()
        return self._bridge.get("tasks", call.arguments["task_id"].strip())

    def _inbox(self, call: Call) -> Box:
        """Return the inbox of this kind of client: the tasks whose answers it has yet to collect."""
        return Box(self._state, key_for(self._client or call.client))

    def _need_bridge(self) -> None:
        on_demand.ensure_bridge(self._state, self._environ)


def _file_block(file: Handout) -> Json:
    if file.is_picture:
        return {"type": "image", "data": file.base64, "mimeType": file.media_type}
    resource = {"uri": f"codex-bridge:{quote(file.name)}", "mimeType": file.media_type, "blob": file.base64}
    return {"type": "resource", "resource": resource}


def _is_paused(shown: Json) -> bool:
    return bool(object_at(shown, "waiting").get("paused"))


def _seconds(call: Call, argument: str) -> float:
    return float(min(call.arguments[argument], LONGEST_WAIT_MS) / 1000)
