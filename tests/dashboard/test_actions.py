import json

from hermes_codex.core.changes import Changes
from hermes_codex.core.events import Event
from hermes_codex.core.options import Options
from hermes_codex.core.receipt import Receipt
from hermes_codex.core.task import Image, State
from hermes_codex.worktree.patches import shortened
from tests.support.dashboard_api import Api
from tests.support.waiting import until


def test_a_task_sent_twice_runs_once(api, bridge, machine):
    message = {"text": "build it", "message_id": "m1", "context": "demo", "sandbox": "read-only", "model": ""}
    first, second = api.post("calls", **message), api.post("calls", **message)
    bridge.finished(first)
    assert (second["id"], first["context_id"], first["from"]) == (first["id"], "ctx-demo#01", "")
    assert [start["sandbox"] for start in machine.starts()] == ["read-only"]


def test_a_bad_task_is_refused_with_its_cause(api):
    assert "no task" in api.attempt("calls", text=" ").body["message"]
    assert "not allowed" in api.attempt("calls", text="x", sandbox="danger-full-access").body["message"]
    assert "must be a string" in api.attempt("calls", text=7).body["message"]


def test_a_reply_stays_in_its_owners_conversation(api, past):
    theirs = past("first", "ctx-shared", owner="acme")
    reply = api.post(f"calls/{theirs.id}/reply", text="go on")
    assert (reply["conversation"], reply["owner"]) == (theirs.conversation, "acme")


def test_running_again_keeps_the_prompt_options_images_and_owner(api, bridge, past, machine):
    (machine.workspace / "sub").mkdir()
    options, images = (
        Options(str(machine.workspace / "sub"), "read-only", "m-1", "codex"),
        (Image("image/png", "AAAA"),),
    )
    old = past("draw", "ctx-a", options=options, images=images, owner="acme")
    past("later, with other options", "ctx-a", owner="acme")
    new = bridge.inside.ledger.get(api.post(f"calls/{old.id}/again", message_id="m1")["id"])
    assert new.id != old.id
    assert (new.prompt, new.options, new.images, new.conversation) == ("draw", options, images, old.conversation)


def test_running_again_never_changes_the_model_silently(api, past, machine, bridge):
    old = past("first", "ctx-a")
    past("second", "ctx-a", options=Options(str(machine.workspace), "read-only", "m-2", "codex"))
    assert bridge.inside.ledger.get(api.post(f"calls/{old.id}/again")["id"]).options.model == ""


def test_run_again_is_not_taken_for_the_retry_of_a_caller_who_was_cut_off(api, bridge, machine):
    bridge.begin_send("@@hold gate", "job").close()
    machine.await_start("@@hold")
    machine.open_gate("gate")
    [first] = until(lambda: bridge.listed("state=completed"))

    assert api.post(f"calls/{first['id']}/again", message_id="m1")["id"] != first["id"]


def test_a_watched_call_cannot_be_steered(api, past):
    call = past("question", source="hermes_mcp", state=State.RUNNING)
    for action in ("reply", "again", "cancel"):
        assert "only watche" in api.attempt(f"calls/{call.id}/{action}", text="x").body["message"]


def test_the_stream_tells_a_calls_whole_life(api, bridge, machine):
    task = bridge.submit("@@hold go\n@@show make => built => 2\n@@hold never")
    with api.messages("changes") as messages:
        assert [call["id"] for call in next(messages)["active"]] == [task["id"]]
        machine.open_gate("go")
        events = (event for message in messages for event in message.get("events", ()) if event["kind"] == "command")
        start, end = next(events), next(events)
        assert (start["status"], end["item"], end["output"], end["exit_code"]) == ("running", start["item"], "built", 2)
        assert api.post(f"calls/{task['id']}/cancel")["state"] == "canceled"
        assert next(message for message in messages if message["type"] == "moved")["call"]["state"] == "canceled"
        api.post("deletion", calls=[task["id"]])
        assert next(messages) == {"type": "deleted", "id": task["id"]}


def test_a_stream_that_falls_behind_ends(api, past, monkeypatch):
    monkeypatch.setattr("hermes_codex.bridge.feed.BACKLOG", 0)
    with api.messages("changes") as messages:
        next(messages)
        past("missed")
        assert list(messages) == []


def test_an_export_holds_every_call_oldest_first(bridge, past):
    command = Event("command", "make", 1, 1, "item_0", "failed", "no rule", 2)
    first = past("<b>你好</b>\n```\ncode\n```", "ctx-a", answer="**done**", events=(command,))
    for number in range(11):
        past(f"turn {number}", "ctx-a")
    path = f"/ui/api/conversations/{first.conversation}/export?format="
    calls = json.loads(bridge.http("GET", path + "json").raw)["calls"]
    assert [call["prompt"] for call in calls] == [first.prompt, *(f"turn {number}" for number in range(11))]
    assert calls[0]["events"][1]["output"] == "no rule"
    markdown = bridge.http("GET", path + "markdown").raw.decode()
    assert markdown.startswith("# \\<b\\>你好") and markdown.count("\n## Hermes → Codex") == 12
    assert f"````text\n{first.prompt}\n````" in markdown and "$ make\nno rule\n[exit code 2]" in markdown
    assert "### Answer\n\n**done**" in markdown
    assert bridge.http("GET", path + "pdf").status == 400


def test_markdown_holds_every_message_and_nothing_in_one_spills_over(bridge, past):
    aside = Event("message", "<!-- \x1b[2J\x1b[31mwalrus\x07", seq=1)
    task = past("\x1b[1mwork", events=(aside,), answer="````py\n<b>\n```", notices=("Mind this.",))
    markdown = bridge.http("GET", f"/ui/api/conversations/{task.conversation}/export?format=markdown").raw.decode()
    assert "### Messages\n\n\\<!-- walrus\\x07\n\n### Answer\n\n````py\n<b>\n```\n````\n\n### Notes" in markdown
    assert markdown.startswith("# work") and "\x1b" not in markdown


def test_the_form_is_told_what_a_workstream_would_give_a_task(api, bridge):
    bridge.send("/sandbox read-only\nLook", "review")
    sandboxes = [api.get("forecast", context=name)["sandbox"] for name in ("review", "other", "")]
    assert sandboxes == ["read-only", "workspace-write", "workspace-write"]


def test_a_diff_comes_file_by_file_and_a_huge_file_is_cut_alone(api, past):
    parts = {
        "a b/huge": "diff --git a/a b/huge b/a b/huge\n@@ -0,0 +1,999 @@\n" + "+diff --git line\n" * 999,
        '数"': 'diff --git "a/\\346\\225\\260\\"" "b/\\346\\225\\260\\""\n@@ -1 +1 @@\n-x\n+y\n',
        "new": "diff --git a/older b/new\nrename from older\nrename to new\n",
    }
    patch = shortened("".join(parts.values()).encode(), 1_000).decode() + "[added, not shown: big.bin]\n"
    task = past("work", receipt=Receipt(Changes("git", [], 4, patch)))
    patches = api.get(f"calls/{task.id}/diff")["patches"]
    files = {one["path"]: one["text"] for one in patches}
    assert files.pop("a b/huge").endswith("+diff --git line")
    assert [one["is_cut"] for one in patches] == [True, False, False]
    assert files.items() == parts.items() - {("a b/huge", parts["a b/huge"])}


def test_a_question_is_listed_corrected_and_answered_once_and_live_pieces_are_not_exported(machine):
    api = Api(bridge := machine.bridge("--approvals", "ask"))
    task = bridge.submit("@@draft Half a walrus\n@@ask Which?", "job")
    question, calls = bridge.request(task)["id"], f"calls/{task['id']}"
    needs = api.get("needs")
    assert (needs["count"], needs["asking"][0]["request"]["subject"]) == (1, "Which?")
    exported = api.get(f"conversations/{needs['asking'][0]['conversation']}/export", format="json")
    assert "draft" not in [event["kind"] for event in exported["calls"][0]["events"]]
    assert [one["text"] for one in api.post(f"{calls}/steer", text="Be brief")["unheard"]] == ["Be brief"]
    assert api.attempt(f"{calls}/answer", text=" ", request=question).status == 400
    assert api.attempt(f"{calls}/answer", text="The first", request="another").status == 409
    assert api.attempt(f"{calls}/reply", text="Written before it asked").body["error"] == "outdated"
    for verb in ("/keep", "/commit Second", "/discard", "/undo", "/restore"):
        assert "Press its button" in api.attempt("calls", text=verb, context="job").body["message"]
    assert "Queued behind it" in api.post(f"{calls}/reply", text="/status")["said"]
    reply = "The second, " * 200 + "otter"
    assert "Answered by the user" in api.post(f"{calls}/answer", text=reply, request=question)["message"]
    bridge.finished(task)
    export = f"/ui/api/conversations/{needs['asking'][0]['conversation']}/export?format=markdown"
    assert f"### Replies\n\n```text\n{reply}\n```" in bridge.http("GET", export).raw.decode()
    assert api.get("needs")["count"] == 0 and until(lambda: "Be brief" in "".join(machine.heard()))


def test_html_in_an_export_is_text_and_an_unfinished_answer_is_there(bridge, past):
    pieces = (Event("draft", "Use <table> or `<b>`, wal", seq=1), Event("draft", "rus <https://a.b>", seq=2))
    task = past("work", events=pieces, state=State.CANCELED)
    markdown = bridge.http("GET", f"/ui/api/conversations/{task.conversation}/export?format=markdown").raw.decode()
    assert "### Unfinished answer\n\nUse \\<table> or `<b>`, walrus <https://a.b>" in markdown


def test_a_search_finds_a_reply_a_cause_and_the_best_line(api, past):
    past("asks", replies={"m": "x " * 900 + "otter"})
    past("fails", state=State.FAILED, reason="timeout", status="Stopped.")
    past("long", answer="the start\n" * 50 + "the rare walrus\nthe end")

    def excerpts(**query):
        with api.messages("search", **query) as messages:
            return [one["excerpt"] for one in messages if one["type"] == "hit"]

    assert excerpts(q="otter")[0].endswith("otter")
    assert excerpts(q="时间限制", codes="timeout") == ["Stopped."]
    assert excerpts(q="the walrus") == ["the rare walrus"]


def test_usage_names_every_conversation_by_its_first_prompt(api, past):
    receipt = Receipt(Changes("git", [], 0), tokens={"input": 5})
    for number in range(12):
        for prompt in (f"Topic {number}", "go on"):
            past(prompt, f"ctx-{number}", receipt=receipt)
    assert {row["title"] for row in api.get("usage", limit=200)["by_conversation"]} == {f"Topic {n}" for n in range(12)}
