"""A commit, a push and a pull request hold the conversation's work, and nothing else of the person's."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_codex.base.errors import InvalidParams
from hermes_codex.base.redact import redact
from hermes_codex.bridge.verbs.commit_argument import read_commit_argument
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.checkout import TEN, posix_only
from tests.support.remotes import add_remote, refs_of, write_program
from tests.support.shop import CHECK, check_of, make_shop
from tests.support.waiting import until

pytestmark = posix_only
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def shop(machine, code):
    return make_shop(machine, code)


def names_on(repository, branch):
    return set(repository.git("ls-tree", "--name-only", branch).decode().split())


def test_neither_an_agents_links_nor_a_hooks_lead_a_commit_out_of_the_sandbox(machine, shop):
    (outside := machine.root / "outside").write_text("mine\n")
    hook = write_program(shop.root / ".git/hooks/pre-commit", "#!/bin/sh\n")
    bridge = machine.bridge("--isolate")
    bridge.send(f"@@run mkdir .git-of-hooks && ln -s {outside} .git-of-hooks/COMMIT_EDITMSG", "job")
    assert bridge.send("/commit Hello", "job") and outside.read_text() == "mine\n"
    bridge.send("@@write new x", "job")

    for trick in (
        f'ln -f {outside} "$GIT_DIR/COMMIT_EDITMSG"',
        f'rm -r "$GIT_DIR"; ln -s "{shop.root}/.git" "$GIT_DIR"',
    ):
        write_program(hook, f"#!/bin/sh\n{trick}\n")
        assert "left a link" in bridge.refusal("/commit Again", "job")["message"]


def test_a_hook_whose_sandbox_did_not_start_is_run_after_all_and_once(machine, shop):
    write_program(shop.root / ".git/hooks/pre-commit", f"#!/bin/sh\necho ran >> {machine.root}/hook.log\n")
    bridge = machine.bridge("--isolate")
    bridge.send("@@write new x", "job")
    machine.miss_mounts(2)
    bridge.send("/commit Hello", "job")

    assert "new" in names_on(shop, "codex/job") and (machine.root / "hook.log").read_text() == "ran\n"


def test_a_conversation_keeps_its_home_however_often_hooks_run(machine, shop):
    write_program(shop.root / ".git/hooks/pre-commit", "#!/bin/sh\nexit 1\n")
    bridge = machine.bridge("--isolate")
    bridge.send("@@write new x", "job")
    (cache := next(machine.root.rglob("use.json")).with_name("own") / "cache").touch()
    for _ in range(4):
        bridge.refusal("/commit Refused", "job")
    bridge.send("@@write other x", "job")

    assert cache.exists()


def test_a_look_does_not_wait_for_a_hook(machine, shop):
    started, go = machine.root / "started", machine.root / "go"
    write_program(
        shop.root / ".git/hooks/pre-commit", f"#!/bin/sh\n>{started}\nuntil [ -e {go} ]; do sleep .02; done\n"
    )
    bridge = machine.bridge("--isolate")
    bridge.send(f"/check {CHECK}\n@@write new x", "job")
    with ThreadPoolExecutor() as pool:
        committing = pool.submit(bridge.send, "/commit", "job")
        try:
            until(started.exists)
            for verb in ("/tasks", "/status", "/diff"):
                assert "Check passed" in shown_to_hermes(pool.submit(bridge.send, verb, "job").result(20))
        finally:
            go.touch()
    assert "Committed" in answer_of(committing.result())


@pytest.mark.parametrize("merge", ["--ff-only", "--squash"])
def test_a_second_night_keeps_the_first_ones_work_and_gets_a_pull_request(machine, shop, merge):
    shop.commit(ten=TEN)
    remote, bridge = add_remote(machine, shop), machine.bridge("--isolate", "--allow-push")
    bridge.send("@@run echo x > first; echo last >> ten", "night")
    bridge.send("/commit One", "night"), bridge.send("/push", "night"), remote.open_pull.unlink()
    assert "closed or merged" in answer_of(bridge.send("/push", "night"))
    shop.git("merge", merge, "codex/night"), shop.edit("ten", "line 0", "mine"), shop.commit()
    bridge.send("@@write second x\n@@say Made the second.", "b"), bridge.send("/after b", "night")

    assert "1 file changed:\n- added second" in answer_of(bridge.send("/commit Two", "night"))
    assert "Opened" in answer_of(bridge.send("/push", "night")) and {"first", "second"} < names_on(
        remote, "codex/night"
    )
    assert "### b\n\nMade the second." in remote.open_pull.read_text()


def test_a_repository_that_an_agent_made_is_not_pushed_from_any_workspace(machine, shop):
    remote, theirs = add_remote(machine, shop), shop.at(machine.root / "theirs.git").init("--bare")
    bridge = machine.bridge("--allow-push")
    settings = f"git config user.name a; git config user.email a@example.com; git remote add origin {theirs.root}"
    bridge.send(f"@@run echo x > new; git init -q sub; cd sub; {settings}; echo x > inner", "job")
    bridge.send("/commit Work", "job")

    reply = answer_of(bridge.send("/push", "job"))
    assert f"to origin ({remote.root})" in reply and "sub was not pushed" in reply
    bridge.send(f"/workspace {shop.root}/sub\n@@write more x", "inside"), bridge.send("/commit More", "inside")
    assert "sub was not pushed" in bridge.refusal("/push", "inside")["message"] and refs_of(theirs) == []
    shop.git("-C", "sub", "remote", "set-url", "origin", str(remote.root))
    assert "Pushed" in answer_of(bridge.send("/push", "inside"))


def test_a_branch_has_no_unrelated_commits_and_counts_those_that_go_along(machine, shop):
    remote, bridge = add_remote(machine, shop), machine.bridge("--isolate", "--allow-push")
    shop.git("push", "origin", "main"), shop.commit(unpushed="x")
    bridge.send("@@write new x", "fix cart"), bridge.send("@@write other x", "fix-cart")
    shop.git("checkout", "-b", "private"), shop.commit(salaries="x")

    reply = answer_of(bridge.send("/commit", "fix cart"))
    assert "It starts from main" in reply and "also has 1 commit of yours" in reply
    assert "includes 1 commit of yours" in answer_of(bridge.send("/push", "fix cart"))
    assert "salaries" not in names_on(remote, "codex/fix-cart")
    assert "not known to be this conversation's" in bridge.refusal("/commit", "fix-cart")["message"]
    shop.git("branch", "-f", "codex/fix-cart", "private")
    assert "Committed" in answer_of(bridge.send("/commit", "fix cart"))


def test_a_pull_request_has_the_verdict_of_each_push_and_no_secret(machine, shop):
    shop.commit(rate="2\n"), shop.write("rate", "1\n")
    remote, bridge = add_remote(machine, shop), machine.bridge("--isolate", "--allow-push")
    bridge.send(f"Use {TOKEN}\n@@write new x\n@@say With {TOKEN}.", "job"), bridge.send("/commit", "job")
    bridge.send(f"/check PADDING={'x' * 35} K={TOKEN} {CHECK}", "job")

    assert "folder that was checked, in rate." in answer_of(bridge.send("/push", "job"))
    body = remote.open_pull.read_text()
    assert "Check passed" in body and "differs from this branch" in body
    assert "ghp_" not in remote.pulls.read_text() + remote.git("log", "codex/job").decode()
    remote.open_pull.write_text(f"My own words.\n{body}")
    bridge.send("/repairs 0\n@@write tests/test_more.py 1/0", "job")
    bridge.send("/commit More", "job"), bridge.send("/push", "job")
    body = remote.open_pull.read_text()
    assert "Check passed" not in body and "Check FAILED" in body
    assert body.startswith("My own words.")


@pytest.mark.parametrize(
    "secret",
    [
        TOKEN,
        *(start + "A1" * 16 for start in ("github_pat_", "glpat-", "xoxb-", "npm_", "sk_live_", "AIza")),
        "AKIA" + "A1" * 8,
        ".".join(["eyJ" + "a1" * 8] * 3),
        "-----BEGIN RSA PRIVATE KEY-----\nabc\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_the_usual_tokens_are_redacted(secret):
    assert redact(f"use {secret} as npm_config_registry") == "use [redacted] as npm_config_registry"


@pytest.mark.parametrize(
    ("name", "value"),
    [("GIT_SSH", "{}"), ("GIT_SSH_COMMAND", "ssh -o 'ProxyCommand {} %h'"), ("GIT_PROXY_COMMAND", "{}")],
)
def test_a_variable_that_names_an_agents_program_stops_a_push(machine, shop, name, value):
    remote = add_remote(machine, shop)
    bridge = machine.bridge("--allow-push", env={name: value.format(shop.root / "connect")})
    bridge.send("@@write connect x", "job"), bridge.send("/commit", "job")

    assert f"variable {name} depends on" in bridge.refusal("/push", "job")["message"] and refs_of(remote) == []


def test_a_check_imports_nothing_of_the_checkouts_source(machine, shop):
    shop.commit(**{"pyproject.toml": "", "src/shop/__init__.py": "RATE=1\n", ".gitignore": "__pycache__\nbuilt\n"})
    shop.write("built/extension.py", "")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment := machine.root / "venv"], check=True)
    (next(environment.glob("lib/*/site-packages")) / "shop.pth").write_text(f"{shop.root}/src\n{shop.root}/built\n")
    check, bridge = (
        f"{environment}/bin/python -c 'import shop, extension; assert shop.RATE==1'",
        machine.bridge("--isolate"),
    )

    for name, before, job, verdict in (
        ("sound", "PYTHONPATH=. ", "@@write new x", "passed"),
        ("broken", "PYTHONPATH=. ", "@@write src/shop/__init__.py RATE=2", "failed"),
        ("moved", "", "@@run mv src lib", "failed"),
    ):
        assert check_of(bridge.send(f"/repairs 0\n/check {before}{check}\n{job}", name))["verdict"] == verdict


@pytest.mark.parametrize(
    ("argument", "switches", "message"),
    [
        ("--no-verify.", {"no-verify"}, ""),
        ("-m 'Don't fail' —no-verify", {"no-verify"}, "Don't fail"),
        ("-m “Document --no-verify”", set(), "Document --no-verify"),
        ("--with-edits -m Fix it", {"with-edits"}, "Fix it"),
        *((text, set(), text) for text in ("Add /push", "Build and push", "Fix\n\n- one\n- two", "/status is quick")),
    ],
)
def test_what_follows_commit_is_obeyed(argument, switches, message):
    assert read_commit_argument(argument) == (switches, message)


@pytest.mark.parametrize(
    "argument", ["/push", "Fix\n/push", "and push", "Fix, then /push", "--amend", "-n Fix", "Fix --no-verify"]
)
def test_what_follows_commit_is_refused_if_it_is_no_message(argument):
    with pytest.raises(InvalidParams, match="othing was committed"):
        read_commit_argument(argument)


def test_markers_are_found_in_a_file_that_was_renamed(machine, shop):
    bridge = machine.bridge("--isolate")
    bridge.send("@@write CHANGES one", "a"), bridge.send("@@write CHANGES two", "b")
    bridge.send("/after a b\n@@run mv CHANGES CHANGES.md", "all")

    assert "conflicts to resolve: CHANGES.md" in bridge.refusal("/commit", "all")["message"]


def test_a_join_says_what_came_despite_a_discard_and_what_it_could_not_merge(machine, shop):
    shop.commit(**{".gitignore": "local\n"})
    bridge = machine.bridge("--isolate")
    bridge.send("@@write one x", "a"), bridge.send("/after a\n@@write local b", "b")
    bridge.send("@@write local c", "c"), bridge.send("/discard", "a")

    reply = shown_to_hermes(bridge.send("/after a b c", "all"))
    assert "other work here was built on it" in reply and 'another version than that of "b"' in reply
    assert "so it is not included" in shown_to_hermes(bridge.send("/after a c", "without"))
