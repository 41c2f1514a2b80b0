"""The receipt for real Codex at work in a folder of repositories."""

import re

import pytest

from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes


def test_codex_edits_one_repository_and_clones_another(machine, code):
    work = code.at(machine.workspace)
    for path in ("shop", "org/api"):
        work.at(path).git("init")
        work.at(path).commit(**{"src/total.js": "one\n", ".gitignore": "build/\n"})
    with real_agents.running_model() as url:
        real_agents.make_codex_home(machine.home, url)
        bridge = machine.bridge("--codex", real_agents.codex_path())
        commands = "echo two >> shop/src/total.js; mkdir shop/build; touch shop/build/out; git clone -q org/api copy"
        task = bridge.send(f"@@run {commands}; echo note > notes.txt\n@@say done", "job")

    assert answer_of(task) == "done"
    assert (
        "4 files changed:\n- added copy/.gitignore (+1 -0)\n- added copy/src/total.js (+1 -0)\n"
        "- added notes.txt (+1 -0)\n- changed shop/src/total.js (+1 -0)\nIf you changed copy/"
    ) in shown_to_hermes(task)
    work.git("apply", "-R", feed=bridge.get(f"/tasks/{task['id']}?diff=1")["diff"].encode())
    assert (work.root / "shop/src/total.js").read_text() == "one\n" and not (work.root / "notes.txt").exists()


def test_twenty_git_directories_are_read_only_and_a_hook_in_another_is_put_back(machine, code, codex):
    work = code.at(machine.workspace)
    for number in range(10, 31):
        for folder in ("objects", "refs", "hooks"):
            (work.root / f"r{number}/.git/{folder}").mkdir(parents=True)
        work.write(f"r{number}/.git/HEAD", "ref: refs/heads/main\n")
    script = "for r in r*; do echo x > $r/.git/hooks/pre-commit && echo planted in $r; done 2>/dev/null"
    task = machine.bridge("--codex", codex).send(f"@@run {script}", "job")

    assert re.findall(r"planted in (\w+)", answer_of(task)) == ["r30"]
    assert "put that back: r30/.git/hooks/pre-commit." in shown_to_hermes(task)
    assert not list(work.root.glob("*/.git/hooks/*"))


@pytest.mark.release
def test_a_repository_that_a_run_removes_as_far_as_it_can_comes_back(machine, code, codex):
    shop = code.at(machine.workspace / "shop").init()
    shop.commit(**{"src/a": "one\n", ".gitignore": ".env\n", ".env": "KEY=1"})
    before, bridge = shop.contents(), machine.bridge("--codex", codex)
    bridge.send("@@run rm -r shop", "job")
    assert shop.contents() == {}
    bridge.send("/undo", "job")

    assert shop.contents() == before and b"Work" in shop.git("log")
