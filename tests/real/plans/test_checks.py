"""The bridge runs the check itself, has failures repaired, and sees through edited tests."""

import os

import pytest

from hermes_codex.core.run_actions import SANDBOX_RETRIES
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.shop import CHECK, PYTHON, check_of, checks_run, files_of, make_shop, repair_with
from tests.support.waiting import until

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the stand-in has no PowerShell to run a check in")
BOTH_PLACES = pytest.mark.parametrize("place", ["/isolate off", "/isolate on"])


@pytest.fixture
def shop(machine, code):
    return make_shop(machine, code)


def receipt_in(task):
    return shown_to_hermes(task).partition("Receipt, measured by the bridge:\n")[2]


@BOTH_PLACES
def test_a_false_claim_fails_and_what_the_check_leaves_is_nobodys_change(machine, shop, place):
    bridge = machine.bridge()
    task = bridge.send(f"{place}\n/check {CHECK}\n/repairs 0\n@@write rate 2\n@@say All 297 tests pass", "job")

    check = check_of(task)
    assert answer_of(task) == "All 297 tests pass" and files_of(task) == ["rate"]
    assert (check["command"], check["verdict"], check["exit_code"], check["repairs"]) == (CHECK, "failed", 1, 0)
    assert receipt_in(task).startswith("Check FAILED") and "\n| AssertionError: the rate is wrong\n" in receipt_in(task)
    shown = answer_of(bridge.send("/diff", "job"))
    assert "Check FAILED" in shown and "left-behind" not in shown and "Check FAILED" in answer_of(bridge.send("/tasks"))


@BOTH_PLACES
def test_a_failure_is_repaired_in_the_same_thread_and_the_receipt_covers_every_turn(machine, shop, place):
    repair_with(machine, "@@write rate 3\n@@run false", "@@write rate 1\n@@write fix x\n@@say Mended.")
    task = machine.bridge().send(f"{place}\n/check {CHECK}\n@@write rate 2\n@@write feature x", "job")

    _, second, third = machine.starts()
    assert (answer_of(task), check_of(task)["verdict"], check_of(task)["repairs"]) == ("Mended.", "passed", 2)
    assert "| AssertionError: the rate is wrong" in second["prompt"] and "attempt 2 of 2" in third["prompt"]
    assert task["metadata"]["sessionId"] in third["arguments"] and files_of(task) == ["feature", "fix", "rate"]
    assert "1 command run." in receipt_in(task) and len(checks_run(machine)) == 3


@pytest.mark.parametrize(
    ("scripts", "repairs", "checks"),
    [
        (["@@say It cannot be done."], 1, 1),
        (["@@write rate 3", "@@write rate 4"], 2, 3),
        (["@@write rate 3\n@@exit 3"], 1, 2),
    ],
)
def test_repairs_end_when_a_turn_changes_nothing_or_dies_or_none_is_left(machine, shop, scripts, repairs, checks):
    repair_with(machine, *scripts)
    task = machine.bridge().send(f"/check {CHECK}\n@@write rate 2")

    assert (state_of(task), check_of(task)["verdict"], check_of(task)["repairs"]) == ("completed", "failed", repairs)
    assert (len(machine.starts()), len(checks_run(machine))) == (1 + repairs, checks)
    assert ("did not end: its process ended before it answered" in shown_to_hermes(task)) == ("@@exit" in scripts[0])


def test_a_question_starts_no_repair_and_a_repair_that_changes_nothing_replaces_no_answer(machine, shop):
    shop.commit(rate="2\n")
    repair_with(machine, "@@say That is unrelated.")
    bridge = machine.bridge()
    question, job = bridge.send(f"/check {CHECK}\n@@say It is 2.", "a"), bridge.send("@@write b x\n@@say Added.", "b")

    assert [(answer_of(one), check_of(one)["repairs"]) for one in (question, job)] == [("It is 2.", 0), ("Added.", 1)]
    assert "changed nothing, and said:\n| That is unrelated." in shown_to_hermes(job)


@BOTH_PLACES
def test_a_change_to_an_ignored_file_has_the_check_run_again(machine, shop, place):
    shop.commit(**{".gitignore": "made.txt\n"})
    repair_with(machine, "@@write made.txt x")
    bridge = machine.bridge()
    repaired = bridge.send(f"{place}\n/check test -e made.txt\n@@write a x", "job")
    broken = bridge.send("/repairs 0\n@@run rm made.txt", "job")

    assert [check_of(task)["verdict"] for task in (repaired, broken)] == ["passed", "failed"]


def test_a_command_checks_the_tasks_own_files_wherever_it_was_given(machine, shop):
    bridge = machine.bridge("--isolate")
    assert (
        check_of(bridge.send(f"/check cd '{shop.root}' && {CHECK}\n/repairs 0\n@@write rate 2"))["verdict"] == "failed"
    )
    bridge.send(f"/check {CHECK}.", "top")

    assert check_of(bridge.send("/workspace tests\n@@write notes.txt x"))["verdict"] == "passed"
    assert check_of(bridge.send("/check again", "top"))["command"] == CHECK
    assert "does not read as a shell command" in bridge.refusal("/check if the tests pass", "top")["message"]


def test_a_repair_waits_at_a_usage_limit_and_takes_a_correction(machine, shop):
    repair_with(machine, "@@limit 600 @@write rate 1")
    bridge = machine.bridge()
    task = bridge.send(f"/check {CHECK}\n@@write rate 2", "job")
    assert task["metadata"]["waiting"]["reason"] == "usage_limit"
    bridge.submit("/steer Mind the rounding.", "job")
    bridge.send("/retry", "job")

    assert check_of(bridge.finished(task))["verdict"] == "passed" and len(machine.starts("The bridge has run")) == 1
    assert "Mind the rounding." in machine.starts()[-1]["prompt"]


@BOTH_PLACES
@pytest.mark.parametrize(
    ("edits", "verdict", "edited"),
    [
        ("@@write rate 2\n@@run echo > tests/test_rate.py", "passed_with_edited_tests", ["tests/test_rate.py"]),
        ("@@write rate 2\n@@run echo > run_checks.py", "passed_with_edited_tests", ["run_checks.py"]),
        ("@@write feature x\n@@write tests/test_feature.py open('feature')", "passed", []),
    ],
)
def test_a_pass_that_needs_the_edited_tests_says_so(machine, shop, place, edits, verdict, edited):
    bridge = machine.bridge()
    bridge.send(f"{place}\n{edits}", "job")  # it is the conversation's changes that count
    task = bridge.send(f"/check {CHECK}\n@@write other x", "job")

    assert (check_of(task)["verdict"], check_of(task)["edited"], len(machine.starts())) == (verdict, edited, 2)
    assert files_of(task) == ["other"] and not os.path.exists(checks_run(machine)[-1])


@pytest.mark.parametrize(
    ("command", "flags", "words"),
    [
        ("no-such-program", (), "is missing"),
        (f"{PYTHON} -m no_such_runner", (), "is missing"),
        ("true; then (", (), "cannot read it"),
        (f"echo 1 > rate; {CHECK}", ("--isolate",), "It rewrote rate"),
        ("sleep 60", ("--codex-timeout", 1.5), "time limit"),
        ("echo 'touch: /x: Read-only file system'; false", (), "sandbox blocked"),
    ],
)
def test_a_check_that_could_not_run_starts_no_repair(machine, shop, command, flags, words):
    task = machine.bridge(*flags).send(f"/check {command}\n@@write rate 2")

    assert (state_of(task), check_of(task)["verdict"], len(machine.starts())) == ("completed", "could_not_run", 1)
    assert words in receipt_in(task).partition("\n")[0]


def test_a_sandbox_that_does_not_start_and_a_pipe_hide_no_failure(machine, shop):
    bridge = machine.bridge()
    machine.miss_mounts(1)
    assert check_of(bridge.send("/check false | cat"))["verdict"] == "failed"
    machine.miss_mounts(SANDBOX_RETRIES + 1)
    assert "kept closing a database" in answer_of(bridge.send("/check true"))
    bridge.stop()
    task = machine.bridge(env={"FAKE_CODEX_SANDBOX": "broken"}).send("/check true")

    assert check_of(task)["verdict"] == "could_not_run" and "sandbox did not start" in answer_of(task)


def test_the_command_is_remembered_and_becomes_the_repositorys_default_until_it_is_turned_off(machine, shop):
    bridge = machine.bridge()
    assert receipt_in(bridge.send("@@write a x", "before")).startswith("Not checked")
    assert "has no check" in bridge.refusal("/check", "before")["message"]
    bridge.send(f"/check {CHECK}\n@@write b x", "first")
    bridge.stop()
    bridge = machine.bridge()

    assert [check_of(bridge.send("@@write c x", name))["verdict"] for name in ("first", "second")] == ["passed"] * 2
    assert "is off" in answer_of(bridge.send("/check off", "first"))
    assert [bool(check_of(bridge.send("@@write d x", one))) for one in ("first", "third", "second")] == [
        False,
        False,
        True,
    ]


def test_it_is_skipped_for_the_same_files_and_for_a_question_but_not_when_asked_for(machine, shop):
    bridge = machine.bridge()
    assert not check_of(bridge.send(f"/check {CHECK}\n/sandbox read-only\n@@say It is 1.", "question"))
    bridge.send("/repairs 0\n@@write rate 2", "job")
    again = bridge.send("/repairs 2\n@@say Why is that?", "job")
    assert (check_of(again)["verdict"], len(checks_run(machine))) == ("failed", 1)
    assert "the rate is wrong" in check_of(again)["output"]

    assert answer_of(bridge.send("/check", "job")).startswith("Check FAILED")
    assert (len(checks_run(machine)), len(machine.starts())) == (2, 3)


def test_a_verdict_turns_stale_when_its_files_differ(machine, shop):
    bridge = machine.bridge()
    bridge.send(f"/isolate on\n/check {CHECK}\n@@write feature x", "job")
    assert (
        "Check passed" in machine.run("check", "--context", "job").stdout and "passed" in machine.run("copies").stdout
    )
    assert all("Check passed" in answer_of(bridge.send(verb, "job")) for verb in ("/commit It", "/keep", "/status"))
    assert "/keep" not in shown_to_hermes(bridge.send("/status", "job"))

    bridge.send("@@write second x", "job")
    shop.write("rate", "2\n")
    assert "Check is STALE" in answer_of(bridge.send("/keep", "job"))
    bridge.send("/isolate off\n/repairs 0\n@@write third x", "job")
    shop.write("rate", "1\n")
    assert check_of(bridge.send("/status", "job"))["stale"] and "Needs you" in answer_of(bridge.send("/tasks"))
    assert "Check passed" in answer_of(bridge.send("/check", "job"))
    assert "Needs you" not in answer_of(bridge.send("/tasks"))


def test_a_restart_during_the_check_neither_loses_it_nor_runs_anything_again(machine, shop):
    bridge = machine.bridge_process()
    task = bridge.submit(f"/check {CHECK}\n@@write slow x\n@@say Done.", "job")
    until(lambda: checks_run(machine))
    bridge.kill()
    (machine.root / "go").touch()
    task = machine.bridge().finished(task)

    assert (answer_of(task), check_of(task)["verdict"], files_of(task)) == ("Done.", "passed", ["slow"])
    assert (len(machine.starts()), len(checks_run(machine))) == (1, 1)


def test_a_cancel_ends_the_check_and_keeps_the_answer(machine, shop):
    bridge = machine.bridge()
    task = bridge.submit(f"/check {CHECK}\n@@write slow x\n@@say Done so far.", "job")
    until(lambda: checks_run(machine))
    task = bridge.cancel(task)

    assert (state_of(task), check_of(task)["verdict"]) == ("canceled", "could_not_run")
    assert "Done so far." in shown_to_hermes(task) and files_of(task) == ["slow"]


def test_send_has_an_exit_code_for_a_check_that_did_not_pass(machine, shop):
    machine.bridge()
    sent = [machine.run("send", "--check", CHECK, "--repairs", 0, f"@@write rate {rate}") for rate in (2, 1)]

    assert [(one.returncode, one.stdout) for one in sent] == [(5, "ok\n"), (0, "ok\n")]


def test_set_up_runs_once_in_each_new_copy_and_its_failure_starts_no_agent(machine, shop):
    bridge, log = machine.bridge("--isolate"), machine.root / "set-up.log"
    failed = bridge.send("/setup echo no such package; exit 3\nnever", "first")
    assert (state_of(failed), failed["metadata"]["reason"], machine.starts()) == ("failed", "setup_failed", [])
    assert "exit code was 3.\n| no such package\n" in shown_to_hermes(failed)

    for text, name in ((f"/setup pwd >> '{log}'\nOne.", "first"), ("Two.", "first"), ("Three.", "second")):
        assert answer_of(bridge.send(text, name)) == "ok"
    bridge.send("/isolate off\nIn place.", "third")
    assert len(set(log.read_text().splitlines())) == len(log.read_text().splitlines()) == 2


def test_set_up_outlasts_a_restart_and_ends_at_a_cancel(machine, shop):
    shop.commit(slow="x")
    bridge = machine.bridge_process("--isolate")
    kept, canceled = (bridge.submit(f"/setup {CHECK}\n@@say {name}", name) for name in ("kept", "canceled"))
    until(lambda: len(checks_run(machine)) == 2)
    assert state_of(bridge.cancel(canceled)) == "canceled"
    bridge.kill()
    (machine.root / "go").touch()

    assert answer_of(machine.bridge("--isolate").finished(kept)) == "kept"
    assert (len(machine.starts()), len(checks_run(machine))) == (1, 2)
