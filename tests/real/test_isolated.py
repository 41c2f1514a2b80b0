"""Private copies on real Codex and real Claude Code."""

import json
import shutil
import venv

import pytest

from hermes_codex.base.files import read_lines
from tests.real.test_approved import escalate
from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.checkout import TEN, Checkout
from tests.support.waiting import until


@pytest.fixture
def shop(machine):
    """The workspace, as a repository with uncommitted work."""
    shop = Checkout(machine.workspace, machine.root / "scratch").init()
    shop.commit(a=TEN, b=TEN, **{"sub/c": "c\n", "AGENTS.md": "The house rule is teal.\n"})
    shop.edit("a", "line 0", "mine")
    shop.write("untracked", "mine\n")
    return shop


def last_request(machine):
    return json.dumps(read_lines(machine.root / "model.jsonl")[-1]["body"])


def test_three_run_at_once_and_one_is_kept_one_discarded_and_one_conflicts(machine, codex, shop):
    bridge, gate = machine.bridge("--codex", codex), machine.root / "gate"
    edits = {"kept": "s/line.5/kept/ a", "discarded": "s/line.5/gone/ b", "conflicting": "s/line.5/other/ a"}
    status, before = shop.git("status", "--porcelain"), shop.contents()
    wait = f"@@run until [ -e {gate} ]; do sleep 0.05; done"
    tasks = [
        bridge.submit(f"/isolate on\n@@run sed -i {edit}\n{wait}\n{wait}\n@@run git status --short; git log -1", name)
        for name, edit in edits.items()
    ]
    until(lambda: all("until" in json.dumps(bridge.events(task)[1:]) for task in tasks), "all three to be at work")
    gate.touch()

    ended = [bridge.finished(task) for task in tasks]
    assert all(
        " M a" in answer_of(task) and "?? untracked" in answer_of(task) and "Work" in answer_of(task) for task in ended
    )
    assert [[one["path"] for one in task["metadata"]["receipt"]["files"]] for task in ended] == [["a"], ["b"], ["a"]]
    assert shop.contents() == before and "house rule is teal" in last_request(machine)
    assert "Kept" in answer_of(bridge.send("/keep", "kept"))
    assert "Discarded" in answer_of(bridge.send("/discard", "discarded"))
    assert "both in the copy" in bridge.refusal("/keep", "conflicting")["message"]
    assert shop.contents() == before | {"a": ("file", before["a"][1].replace(b"line 5", b"kept"))}
    assert shop.git("status", "--porcelain") == status and len(shop.git("worktree", "list").splitlines()) == 1

    again = bridge.send("@@write fresh.txt x\n@@run cat a b", "discarded")
    assert "kept" in answer_of(again) and "gone" not in answer_of(again) and "added fresh.txt" in shown_to_hermes(again)
    assert again["metadata"]["sessionId"] == ended[1]["metadata"]["sessionId"]
    assert "discarded your copy" in last_request(machine)

    review = bridge.send("/review the numbering", "conflicting")
    assert "[P1]" in answer_of(review)
    assert "+other" in last_request(machine) and "the numbering" in last_request(machine)


@pytest.mark.parametrize("where", ["top", "subfolder with a profile"])
def test_the_sandbox_shows_a_run_its_own_copy_and_lets_it_write_nowhere_else(machine, codex, shop, where):
    folder = shop.root if where == "top" else shop.root / "sub"
    shop.write("secret", "hush")
    shop.write(".codex/config.toml", 'developer_instructions = "The project says mauve."\n')
    real_agents.add_to_config(machine, f'[projects."{shop.root}"]\ntrust_level = "trusted"\n')
    if where != "top":
        profile = f'[permissions.mine]\nextends = ":workspace"\nfilesystem = {{ "{shop.root}/secret" = "deny" }}\n'
        real_agents.add_to_config(machine, profile, top='default_permissions = "mine"')
    bridge = machine.bridge("--codex", codex, "--isolate", "--workspace", folder)
    before, state = shop.contents(), machine.state.root
    unseen = f"{machine.root}/work\\ space"  # spelled so that it is not rewritten
    script = (
        f"echo x > made; echo x > {unseen}/a; echo x > {unseen}/sub/c; git config a.b c; git config a.b; "
        f"cat '{shop.root}/a' '{shop.root}/secret' {state}/bridge.token {state}/copies/saved/*/record.json; "
        "git log --oneline"
    )
    task = bridge.send(f"@@run {script}", "job")

    seen = answer_of(task)
    assert "line 9" in seen and "Work" in seen and "added made" in shown_to_hermes(task) and shop.contents() == before
    assert not any(text in seen for text in (bridge.token, '"checkout"', "\nc\n"))
    assert ("hush" in seen) == (where == "top") and "says mauve" in last_request(machine)
    looked = bridge.send(f"/review\n@@run cat {state}/bridge.token; echo x > reviewed", "job")
    assert bridge.token not in last_request(machine)
    assert "Read-only file system" in last_request(machine) and looked["metadata"]["receipt"]["fileCount"] == 0


def test_with_approvals_a_run_is_in_its_copy_too_and_what_was_approved_in_place_can_be_undone(machine, codex, shop):
    bridge, outside = machine.bridge("--codex", codex, "--approvals", "ask"), machine.root / "outside"
    escape = f"echo x > {machine.root}/work\\ space/escaped"  # spelled so that it is not rewritten
    asking = bridge.send(f"/isolate on\n@@run echo x > made; {escape}\n@@escalate touch {outside}", "copy")
    assert "has not finished" in bridge.refusal("/keep", "copy")["message"]
    bridge.decide(asking, "approve")
    told = shown_to_hermes(bridge.finished(asking))
    assert "added made" in told and "could write outside the private copy" in told and outside.exists()
    assert not (shop.root / "made").exists() and not (shop.root / "escaped").exists()

    asking = bridge.send("/sandbox read-only\n@@escalate touch approved", "here")
    bridge.decide(asking, "approve")
    assert "added approved" in shown_to_hermes(bridge.finished(asking))
    assert "- deleted approved" in answer_of(bridge.send("/undo", "here"))


def test_claude_code_works_in_the_copy_which_can_be_reviewed_and_kept(machine, shop):
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        machine.env |= real_agents.claude_variables(url)
        bridge = machine.bridge("--agent", "claude", "--claude", real_agents.claude_path())
        task = bridge.send("/isolate on\n@@write new.txt hello\n@@say made", "job")
        assert "added new.txt" in shown_to_hermes(task) and not (shop.root / "new.txt").exists()
        assert answer_of(bridge.send("/review\n@@say fine", "job")) == "fine" and "+hello" in last_request(machine)
        bridge.send("@@run echo x > other.txt", "job")
        assert "added other.txt" in answer_of(bridge.send("/keep", "job"))

        assert (shop.root / "new.txt").exists() and answer_of(bridge.send("@@recall", "job")) == "recall: made"


def test_claude_code_gets_the_installed_packages_and_cannot_write_through_their_links(machine, shop):
    shop.commit(**{".gitignore": "node_modules\n"})
    shop.write("node_modules/pad/index.js", "padded\n")
    with real_agents.running_model() as url:
        machine.env |= real_agents.claude_variables(url)
        bridge = machine.bridge("--agent", "claude", "--claude", real_agents.claude_path(), "--isolate")
        install = "sh -c 'echo x > node_modules/pad/index.js'; cat node_modules/pad/index.js"
        task = bridge.send(f"@@write node_modules/pad/new.js x\n@@run {install}", "job")

    assert "padded" in answer_of(task) and "no sandbox" not in shown_to_hermes(task)
    assert {one.name: one.read_text() for one in (shop.root / "node_modules/pad").iterdir()} == {"index.js": "padded\n"}
    assert not task["metadata"]["receipt"]["files"] and not bridge.get("/copies")["copies"]


@pytest.mark.parametrize("agent", ["codex", pytest.param("claude", marks=pytest.mark.release)])
def test_a_copy_is_the_project(machine, shop, agent):
    shop.commit(**{"src/rates.py": "RATE = 1\n", "pyproject.toml": "", ".gitignore": ".env\n*.*.md\n__pycache__\n"})
    shop.write(".env", "DATABASE_URL=hush\n")
    shop.write("AGENTS.override.md", "The house rule is mauve.\n")
    venv.create(environment := machine.root / "environment", symlinks=True)
    next(environment.glob("lib/*/site-packages")).joinpath("shop.pth").write_text(f"{shop.root}/src\n")
    test = "import os, rates; print('rate', rates.RATE, flush=True); os.environ['DATABASE_URL']"
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        real_agents.make_codex_home(machine.home, url)
        machine.env |= real_agents.claude_variables(url)
        program = real_agents.claude_path() if agent == "claude" else real_agents.latest_codex_path()
        bridge = machine.bridge("--agent", agent, f"--{agent}", program, "--isolate")
        check = f"/check {environment}/bin/python -c 'import rates; assert rates.RATE == 2'"
        task = bridge.send(f'{check}\n@@run echo RATE = 2 > src/rates.py; {environment}/bin/python -c "{test}"', "job")

    assert "rate 2" in answer_of(task) and "seems to need .env" in shown_to_hermes(task)
    assert task["metadata"]["receipt"]["check"]["verdict"] == "passed", shown_to_hermes(task)
    assert "hush" not in shown_to_hermes(task) and (agent == "claude" or "rule is mauve" in last_request(machine))


@pytest.mark.release
def test_codexs_reviewer_cannot_let_a_command_write_through_a_copys_links(machine, codex, shop):
    shop.commit(**{".gitignore": "node_modules\n"})
    shop.write(package := "node_modules/pad/index.js", "theirs")
    bridge = machine.bridge("--codex", codex, "--approvals", "auto")
    script = escalate(f"echo x > {package}; touch {machine.home}/ran", shell=shutil.which("sh"))
    bridge.send(f"/isolate on\n{script}", "copy")
    assert (shop.root / package).read_text() == "theirs" and not (machine.home / "ran").exists()

    bridge.send(script, "in place")
    assert (machine.home / "ran").exists()
