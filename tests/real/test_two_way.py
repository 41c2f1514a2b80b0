"""Approvals, questions, corrections and live output, on each real Codex and on real Claude Code."""

import dataclasses
import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.base.files import read_lines
from hermes_codex.base.locks import is_held
from hermes_codex.executors.codex import executor as codex
from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.scripted_model import MODEL
from tests.support.waiting import until

CODEXES = {"packaged": real_agents.codex_path, "latest": real_agents.latest_codex_path}
ASK = ("--approvals", "ask")


@dataclasses.dataclass
class Agent:
    flags: tuple
    name: str


@pytest.fixture(params=[*CODEXES, "claude"])
def agent(request, machine):
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        real_agents.make_codex_home(machine.home, url, "[sandbox_workspace_write]\nexclude_slash_tmp = true\n")
        machine.env |= real_agents.claude_variables(url)
        machine.outside = machine.root / "outside"
        machine.outside.mkdir()
        if request.param == "claude":
            (machine.home / ".claude").mkdir()
            (machine.home / ".claude" / "settings.json").write_text('{"permissions": {"allow": ["Bash(sh gate.sh)"]}}')
            yield Agent(("--agent", "claude", "--claude", real_agents.claude_path()), request.param)
        else:
            yield Agent(("--codex", CODEXES[request.param]()), request.param)


only_codex = pytest.mark.parametrize("agent", CODEXES, indirect=True)


def receipt_of(task):
    return task["metadata"]["receipt"]


def verdicts(task):
    return [(one["verdict"], one["by"]) for one in receipt_of(task)["decisions"]]


def last_input(machine):
    return json.dumps(read_lines(machine.root / "model.jsonl")[-1]["body"])


def input_with(machine, words):
    """The model's last request that holds those words, or ""."""
    log = machine.root / "model.jsonl"
    return next((line for line in reversed(log.read_text().splitlines() if log.exists() else []) if words in line), "")


def test_one_command_is_approved_after_a_kill_and_the_next_is_denied(machine, agent):
    subprocess.run(["git", "init", "-q", machine.workspace], check=True)
    config, first, second = machine.codex_home / "config.toml", machine.outside / "a", machine.outside / "b"
    settings, bridge = config.read_text(), machine.bridge_process(*agent.flags, *ASK)

    task = bridge.send(f"@@escalate touch {first}\n@@escalate touch {second}\n@@say done", "job")
    request = task["metadata"]["request"]
    assert state_of(task) == "input_required" and not first.exists()
    assert f"touch {first}" in shown_to_hermes(task) and str(machine.workspace) in shown_to_hermes(task)
    bridge.kill()
    bridge = machine.bridge_process(*agent.flags, *ASK)
    assert machine.run("approve", task["id"][:8]).returncode == 0
    assert f"touch {second}" in bridge.request(task, after=request)["subject"]
    assert bridge.decide(task, "approve", request=request["id"]).status == 409
    done = bridge.send("/deny Not on a Friday", "job")

    assert answer_of(done) == "done" and first.exists() and not second.exists()
    assert verdicts(done) == [("approved", "the user, on the command line"), ("denied", "Hermes, in a message")]
    assert receipt_of(done)["blocked"] == [] and receipt_of(done)["commandCount"] == 1
    assert receipt_of(done)["tokens"]["output"] == 15 and "Not on a Friday" in last_input(machine)
    assert config.read_text() == settings and not (machine.codex_home / "rules").exists()
    assert not list(machine.workspace.glob(".claude/*"))
    assert answer_of(bridge.send("@@recall", "job")) == "recall: done"
    assert answer_of(bridge.send("/approvals never\n@@recall", "job")) == "recall: done"


def test_no_answer_is_a_denial_that_takes_none_of_the_time_limit(machine, agent):
    # The keeper holds the deadline, whatever the agent, so one of them is enough for the long wait.
    limits = ("--approval-wait", 0.5) if agent.name != "packaged" else ("--approval-wait", 6, "--codex-timeout", 5.9)
    bridge = machine.bridge(*agent.flags, *ASK, *limits)

    done = bridge.finished(bridge.submit(f"@@escalate touch {machine.outside}/a\n@@say went on"))

    assert answer_of(done) == "went on" and verdicts(done) == [("denied", "the bridge")]
    assert not list(machine.outside.iterdir())


def test_a_cancel_ends_a_task_that_asks_and_a_command_that_was_approved(machine, agent):
    bridge, beat = machine.bridge(*agent.flags, *ASK), machine.outside / "beat"
    (machine.workspace / "beat.sh").write_text(f"touch {beat}; exec sleep 300")
    asking = bridge.send(f"@@escalate touch {machine.outside}/a", "job")
    assert state_of(bridge.cancel(asking)) == "canceled" and bridge.decide(asking, "approve").status == 409
    assert receipt_of(bridge.task(asking))["commandCount"] == 0

    running = bridge.send(f"@@escalate setsid -w flock {machine.outside}/lock sh beat.sh", "job")
    bridge.decide(running, "approve")
    until(beat.exists, "the command to start")
    assert is_held(machine.outside / "lock")
    assert state_of(bridge.cancel(running)) == "canceled"
    assert not is_held(machine.outside / "lock") and not (machine.outside / "a").exists()


def test_the_caller_answers_a_question(machine, agent):
    bridge = machine.bridge(*agent.flags, *ASK)

    task = bridge.send("@@choose Which colour?", "job")
    assert state_of(task) == "input_required" and "| Which colour?\n- Red: Choose Red." in shown_to_hermes(task)
    done = bridge.send("Blue", "job")

    assert done["id"] == task["id"] and "Blue" in answer_of(done)


def test_a_patch_is_shown_whole(machine, agent):
    bridge, path = machine.bridge(*agent.flags, *ASK), machine.outside / "new.txt"

    task = bridge.send(f"@@write {path} hello\u202e\n@@say done")
    request = task["metadata"]["request"]
    assert request["kind"] == "patch" and str(path) in request["subject"] and "hello<U+202E>" in request["subject"]
    bridge.decide(task, "approve")

    assert answer_of(bridge.finished(task)) == "done" and path.read_text() == "hello\u202e\n"


@pytest.mark.parametrize("mode", ["never", "ask"])
def test_a_correction_reaches_a_command_an_answer_and_a_silence(machine, agent, mode):
    bridge, runs = machine.bridge(*agent.flags, "--approvals", mode, "--max-concurrent", 3), machine.workspace / "runs"
    (machine.workspace / "gate.sh").write_text("echo x >> runs; sleep 3")

    def is_drafting(task):
        has_drafted = mode == "never" or any(event["kind"] == "draft" for event in bridge.events(task))
        return has_drafted and input_with(machine, task["id"][:8])

    def correct(script, is_there):
        task = bridge.submit(script)
        until(lambda: is_there(task))
        reply = bridge.send("/steer Do this instead.\n@@say corrected", task["contextId"])

        assert reply["id"] == task["id"] and "has seen your correction" in shown_to_hermes(reply)
        assert answer_of(bridge.finished(task)) == "corrected"
        sent = input_with(machine, task["id"][:8])
        assert sent.count("Do this instead.") == sent.count("This task comes from") == 1

    moments = {
        "@@run sh gate.sh\n@@say original": lambda _: runs.exists(),
        "@@stream 0.3 " + "original " * 10: is_drafting,
        "@@sleep 3\n@@say original": lambda task: state_of(bridge.task(task)) == "working",
    }
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(correct, moments, moments.values()))
    assert runs.read_text() == "x\n"


@pytest.mark.parametrize("mode", ["never", "ask"])
def test_a_correction_at_the_very_end_is_delivered_once(machine, agent, mode):
    bridge = machine.bridge(*agent.flags, "--approvals", mode)

    for number in range(2):
        task = bridge.submit(f"@@sleep 0.0{6 * number}\n@@say first-{number}", "job")
        until(lambda: input_with(machine, f"first-{number}"))  # noqa: B023
        reply = bridge.send(f"/steer Note-{number}.\n@@say second", "job")
        bridge.finished(task)
        assert answer_of(bridge.finished(reply)) == "second"

    assert [last_input(machine).count(f"Note-{number}.") for number in range(2)] == [1, 1]


@only_codex
def test_output_shows_while_a_command_runs_and_gives_way_to_the_whole(machine, agent):
    bridge = machine.bridge(*agent.flags, *ASK)
    task = bridge.submit("@@run until [ -e go ]; do echo tick; sleep 0.1; done\n@@say done")

    until(lambda: any(event["kind"] == "output" and "tick" in event["text"] for event in bridge.events(task)))
    (machine.workspace / "go").touch()

    assert answer_of(bridge.finished(task)) == "done"
    assert not [event for event in bridge.events(task) if event["kind"] in ("output", "draft")]


@only_codex
def test_the_reviewer_decides(machine, agent):
    bridge = machine.bridge(*agent.flags, "--approvals", "auto")

    allowed = bridge.send(f"@@escalate touch {machine.outside}/a")
    denied = bridge.send(f"@@escalate touch {machine.outside}/b\n@@verdict deny")
    assert verdicts(bridge.send(f"/sandbox read-only\n@@escalate touch {machine.outside}/c")) == []

    assert [path.name for path in machine.outside.iterdir()] == ["a"]
    assert [verdicts(task)[0][0] for task in (allowed, denied)] == ["approved", "denied"]
    assert "Denied by Codex's reviewer" in shown_to_hermes(denied) and "Blocked" not in shown_to_hermes(denied)


@only_codex
@pytest.mark.parametrize("lines", ["", "/sandbox danger-full-access", "/network off"])
def test_the_sandbox_is_the_one_asked_for_and_no_folder_becomes_trusted(machine, agent, lines):
    subprocess.run(["git", "init", "-q", machine.workspace], check=True)
    ceiling = "danger-full-access" if lines else "workspace-write"
    bridge, config = machine.bridge(*agent.flags, *ASK, "--sandbox", ceiling), machine.codex_home / "config.toml"
    settings = config.read_text()

    first = bridge.send(f"{lines}\n@@run touch inside {machine.outside}/a\n@@say ok".strip(), "job")
    narrowed = bridge.send("/sandbox read-only\n@@run touch later\n@@say ok", "job")

    assert receipt_of(first)["inForce"]["sandbox"] == first["metadata"]["sandbox"]
    assert receipt_of(first)["inForce"]["network"] == ("full" in lines)
    assert (machine.workspace / "inside").exists() and (machine.outside / "a").exists() == bool(lines)
    assert receipt_of(narrowed)["blocked"] and not (machine.workspace / "later").exists()
    assert config.read_text() == settings


@only_codex
def test_without_our_profile_as_on_windows_the_users_exclusions_hold(machine, agent, monkeypatch):
    real = codex.sandbox_for
    monkeypatch.setattr(codex, "sandbox_for", lambda *given, **more: real(*given, **more | {"on_windows": True}))

    machine.bridge(*agent.flags, *ASK).send(f"@@run touch inside {machine.outside}/a")

    assert (machine.workspace / "inside").exists() and not (machine.outside / "a").exists()


@only_codex
def test_the_key_the_model_and_the_effort_are_those_of_a_plain_run(machine, agent):
    config, login = machine.codex_home / "config.toml", machine.codex_home / "auth.json"
    config.write_text(config.read_text().replace("wire_api", "requires_openai_auth = true\nwire_api"))
    login.write_text(saved := '{"OPENAI_API_KEY": "saved"}')
    bridge = machine.bridge(*agent.flags, *ASK, env={"CODEX_API_KEY": "given"})

    bridge.send("/model other\n/effort high\nhi", "job")
    task = bridge.send("/model default\n/effort default\nhi", "job")

    sent = read_lines(machine.root / "model.jsonl")
    chosen = [(one["body"]["model"], one["body"]["reasoning"].get("effort")) for one in sent]
    assert chosen == [("other", "high"), (MODEL, "low")] and "Under-development" not in str(bridge.events(task))
    assert {one["authorization"] for one in sent} == {"Bearer given"} and login.read_text() == saved


@only_codex
def test_an_approved_command_cannot_read_the_token(machine, agent):
    bridge = machine.bridge(*agent.flags, *ASK)
    task = bridge.send(f"@@escalate cat {machine.state.token_file}; echo ran")

    bridge.decide(task, "approve")

    assert "ran" in (answer := answer_of(bridge.finished(task))) and bridge.token not in answer


@only_codex
def test_a_two_way_run_outlasts_a_limit_and_a_lost_thread_and_names_a_failure(machine, agent):
    bridge = machine.bridge(*agent.flags, *ASK)

    limited = bridge.finished(bridge.submit("@@limit 2", "job"))
    for transcript in machine.codex_home.glob("sessions/*/*/*/*.jsonl"):
        transcript.unlink()
    replaced, wrong = bridge.send("@@say anew", "job"), bridge.send("/model no-such-model\nhi", "job")

    assert answer_of(limited) == "ok" and "paused" in receipt_of(limited)["summary"]
    assert answer_of(replaced) == "anew" and replaced["metadata"]["resumedFromNew"]
    assert wrong["metadata"]["reason"] == "model_unavailable"
