"""An approved command of real Codex runs as its request said."""

import contextlib
import json
import shutil
from pathlib import Path

import pytest

from tests.support.caller import answer_of, shown_to_hermes
from tests.support.real_agents import keep_runs_out_of_the_machine
from tests.support.waiting import until

ASK = ("--approvals", "ask")


def escalate(command, **more):
    call = {"cmd": command, "sandbox_permissions": "require_escalated", "justification": "Needed.", **more}
    return f"@@js const r = await tools.exec_command({json.dumps(call)}); text(`${{r.output}} code ${{r.exit_code}}`)"


def approved(bridge, script):
    task = bridge.send(script)
    assert bridge.decide(task, "approve").status == 200
    return task["metadata"]["request"], bridge.finished(task)


@pytest.fixture
def shop(machine, code):
    shop = code.at(machine.workspace).init()
    shop.commit(**{"build/out": "x", ".gitignore": "node_modules\n"})
    shop.write("node_modules/left/index.js", "theirs")
    return shop


@pytest.mark.parametrize("shell", ["bash", "zsh", "sh"])
def test_it_runs_once_in_the_folder_shown_with_the_network_and_spares_the_checkout(machine, codex, shop, shell):
    (machine.home / "build").mkdir()
    bridge = machine.bridge("--codex", codex, "--isolate", *ASK, env={"MY_TOKEN": "s3cret"})
    command = (
        f"rm -rf build; pwd >> ~/where; curl -s {machine.model_url}; echo $MY_TOKEN; cat '{machine.state.token_file}'; "
        "echo mine > node_modules/left/index.js; exit 7"
    )
    request, task = approved(bridge, escalate(command, shell=shutil.which(shell)))

    told_to_the_model = (machine.root / "model.jsonl").read_text().splitlines()[-1]
    assert (machine.home / "where").read_text() == f"{request['folder']}\n" and (machine.home / "build").exists()
    assert "context_length" in told_to_the_model and "s3cret" not in told_to_the_model
    assert bridge.token not in told_to_the_model and (shop.root / "node_modules/left/index.js").read_text() == "theirs"
    receipt = task["metadata"]["receipt"]
    assert [one["exitCode"] for one in receipt["commands"]] == [7] and [one["path"] for one in receipt["files"]] == [
        "build/out"
    ]
    assert shell == "sh" or answer_of(task).endswith("code 7")


def test_a_command_that_was_not_approved_has_no_network_and_cannot_use_the_hatch(machine, codex):
    bridge = machine.bridge("--codex", codex, *ASK)
    task = bridge.send(f"@@run curl -sS {machine.model_url}; cd {machine.state.root}-work/own/tasks/*/app* && mkdir x")

    assert "context_length" not in answer_of(task) and "Read-only file system" in answer_of(task)


def test_what_codexs_reviewer_approves_has_the_network_too(machine, codex):
    task = machine.bridge("--codex", codex, "--approvals", "auto").send(f"@@escalate curl -s {machine.model_url}")

    assert "context_length" in answer_of(task) and "Approved by Codex's reviewer" in shown_to_hermes(task)


def test_it_takes_input_and_ends_with_its_task(machine, codex):
    beat = machine.root / "beat"
    call = {"cmd": f"read word; while :; do echo $word >> {beat}; sleep .05; done", "tty": True, "yield_time_ms": 1500}
    call |= {"sandbox_permissions": "require_escalated", "justification": "Needed."}
    typing = 'await tools.write_stdin({session_id: r.session_id, chars: "hello\\n", yield_time_ms: 1500})'
    bridge = machine.bridge("--codex", codex, *ASK)
    task = bridge.send(f"@@js const r = await tools.exec_command({json.dumps(call)}); {typing}")
    until(lambda: bridge.decide(task, "approve") and bridge.task(task).get("artifacts"), "the task to end")
    until(lambda: not list(machine.state.runs.iterdir()), "the run to end")

    assert beat.read_text().startswith("hello\n")
    assert not [one for one in Path("/proc").glob("[0-9]*/cmdline") if str(beat).encode() in read_or_nothing(one)]


def read_or_nothing(path):
    with contextlib.suppress(OSError):
        return path.read_bytes()
    return b""


def test_it_has_the_mirrors_log_in_which_a_command_in_the_sandbox_cannot_find(machine, codex):
    (machine.home / ".npmrc").write_text("registry=http://mirror.test/\n//mirror.test/:_authToken=s3cret\n")
    bridge, search = machine.bridge("--codex", codex, *ASK), f"grep -rh s3cre[t] {machine.state.root}-work"
    _, task = approved(bridge, escalate('cat "$NPM_CONFIG_USERCONFIG"'))

    assert "s3cret" in answer_of(task) and "s3cret" not in answer_of(bridge.send(f"@@run {search}"))


@pytest.mark.release
def test_a_patch_through_a_copys_link_to_packages_is_blocked_and_not_reported_as_made(machine, codex, shop):
    keep_runs_out_of_the_machine(machine)
    task = machine.bridge("--codex", codex, "--isolate").send("@@write node_modules/left/new.js hi")

    assert "Blocked: an edit of" in shown_to_hermes(task) and "patched outside" not in shown_to_hermes(task)
