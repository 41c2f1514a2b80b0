"""A plan is handed over at night, and ends as one checked branch on the remote."""

from tests.support import corpus
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.checkout import fingerprint
from tests.support.real_agents import keep_runs_out_of_the_machine
from tests.support.remotes import add_remote, refs_of, write_program
from tests.support.shop import check_of, files_of
from tests.support.waiting import until

PROJECT, SOURCE = corpus.PROJECTS["itsdangerous"], "src/itsdangerous"
CHECK = ".venv/bin/python -m pytest -q"
JOBS = {
    "limited": f"@@run echo 'ONE = 1' > {SOURCE}/one.py; echo '- One.' >> CHANGES.rst\n@@limit 4",
    "colliding": "@@run echo '- Two.' >> CHANGES.rst",
    "building": f"/after limited\n@@run sed s/ONE/TWO/ {SOURCE}/one.py > {SOURCE}/two.py",
    "breaking": f"@@run echo 'import three' >> {SOURCE}/exc.py\n"
    f"@@then @@run sed -i 's/import three/THREE = 3/' {SOURCE}/exc.py",
    "plain": "@@run echo Four. >> README.md",
    "night": "/after building colliding breaking plain\n@@run sed -i -E '/^[<=>]{7}( |$)/d' CHANGES.rst\n@@say All in.",
}


def test_five_jobs_a_limit_and_a_kill_end_as_one_checked_branch(machine, codex, code):
    keep_runs_out_of_the_machine(machine)
    PROJECT.check_out(machine)
    checkout = code.at(machine.workspace)
    remote, outside = add_remote(machine, checkout), machine.root / "outside"
    hook = f"#!/bin/sh\ntouch '{outside}'\ngit write-tree && {CHECK} tests/test_itsdangerous/test_encoding.py &&\n"
    write_program(checkout.root / ".git/hooks/pre-commit", f"{hook}git diff --cached --name-only | grep two.py\n")
    before, flags = fingerprint(checkout.root / "src"), ("--codex", codex, "--isolate", "--allow-push")
    bridge = machine.bridge_process(*flags)
    tasks = {name: bridge.submit(f"/check {CHECK}\n{script}", name) for name, script in JOBS.items()}
    until(lambda: bridge.task(tasks["limited"])["metadata"].get("waiting"), patience=120)
    bridge.kill()
    bridge = machine.bridge_process(*flags)
    for task in tasks.values():  # each comes after those that it waits for, so a failure shows at once
        until(lambda task=task: state_of(bridge.task(task)) in ("completed", "failed"), patience=240)
        assert shown_to_hermes(bridge.task(task)).count("Check passed") == 1
    tasks = {name: bridge.finished(task) for name, task in tasks.items()}

    assert {check_of(task)["verdict"] for task in tasks.values()} == {"passed"} and check_of(tasks["breaking"])[
        "repairs"
    ] == 1
    assert any(
        "changes the same lines in CHANGES.rst" in shown_to_hermes(tasks[name]) for name in ("limited", "colliding")
    )
    assert files_of(tasks["night"]) == ["CHANGES.rst"] and "Check passed" in answer_of(
        bridge.send("/commit Night", "night")
    )
    assert "Opened https://" in (reply := answer_of(bridge.send("/push", "night"))) and "differs" not in reply
    assert not outside.exists()
    assert refs_of(remote) == ["refs/heads/codex/night"]
    assert all(one in remote.open_pull.read_text() for one in ("-->\nCheck passed", "---\nAll in.", "### building"))
    assert fingerprint(checkout.root / "src") == before and checkout.git("status", "--porcelain") == b""

    checkout.git("fetch", "origin"), checkout.git("checkout", "origin/codex/night")
    changed = checkout.git("diff", "--name-only", "HEAD^").decode().split()
    assert changed == ["CHANGES.rst", "README.md", *(f"{SOURCE}/{name}.py" for name in ("exc", "one", "two"))]
    assert (checkout.root / "CHANGES.rst").read_text().endswith("- One.\n- Two.\n")
    assert PROJECT.counts(corpus.in_a_shell(machine, CHECK, check=True))["passed"] > 20
