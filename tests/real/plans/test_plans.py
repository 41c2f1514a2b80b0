"""Several jobs end as one branch: joined, resolved, committed as the person would, and pushed."""

import socket

import pytest

from tests.support.caller import answer_of, shown_to_hermes
from tests.support.checkout import posix_only
from tests.support.remotes import add_remote, refs_of, write_program
from tests.support.shop import CHECK, check_of, files_of, make_shop

pytestmark = posix_only
UNMARK = "@@run perl -ni -e 'print unless /^[<=>]{7}/' CHANGES"


@pytest.fixture
def shop(machine, code):
    return make_shop(machine, code)


@pytest.fixture
def resolving(monkeypatch):
    """Have the stand-in keep both sides when it is asked to resolve conflicts."""
    monkeypatch.setattr("hermes_codex.bridge.running.steps.join._RESOLVE", UNMARK)


def test_colliding_jobs_are_told_of_joined_checked_and_kept_once(machine, shop, resolving):
    bridge = machine.bridge("--isolate")
    bridge.send("@@write CHANGES one", "a"), bridge.send("@@write other x", "c")
    assert 'work of "a" changes the same lines in CHANGES' in shown_to_hermes(bridge.send("@@write CHANGES two", "b"))
    assert files_of(bridge.send("/after a c", "clean")) == ["CHANGES", "other"] and len(machine.starts()) == 3
    joined = bridge.send(f"/after clean b\n/check {CHECK}", "all")

    assert check_of(joined)["verdict"] == "passed" and "these conflict: CHANGES" in machine.starts()[-1]["prompt"]
    assert "Kept in" in answer_of(bridge.send("/keep", "all")) and bridge.get("/copies")["copies"] == []
    assert "Nothing to keep" in answer_of(bridge.send("/keep", "b")) and bridge.send("/commit", "all")
    assert shop.git("show", "codex/all:CHANGES") == (shop.root / "CHANGES").read_bytes() == b"# Changes\none\ntwo\n"
    assert bridge.send("/undo", "all") and len(bridge.get("/copies")["copies"]) == 5


def test_one_message_resolves_a_keeps_conflict_and_each_job_can_then_be_committed(machine, shop, resolving):
    bridge = machine.bridge()
    for name in "abc":
        bridge.send(f"/isolate on\n/check {CHECK}\nAdd line {name}\n@@write CHANGES {name}", name)
    bridge.send("/keep", "b"), bridge.send("/isolate off\nA question.", "c")
    for name in "ca":
        assert "Send /resolve" in bridge.refusal("/keep", name)["message"]
        assert check_of(bridge.send("/resolve", name))["verdict"] == "passed" and bridge.send("/keep", name)
    bridge.send("/after a b c", "all")

    for name, lines in (("a", "a"), ("c", "c"), ("all", "b\nc\na")):
        assert (
            bridge.send("/commit", name)
            and shop.git("show", f"codex/{name}:CHANGES").decode() == f"# Changes\n{lines}\n"
        )
    assert shop.git("log", "-1", "--format=%s", "codex/a").startswith(b"Add line a")


def test_hooks_see_what_is_committed_and_can_refuse_it_or_be_skipped(machine, shop):
    refusing = "#!/bin/sh\ntest ! -e mine && git stash list && ! git diff --cached --name-only | grep secret\n"
    write_program(shop.root / ".hooks/pre-commit", refusing)
    write_program(shop.root / ".hooks/commit-msg", '#!/bin/sh\necho "On: $(git branch --show-current)" >> "$1"\n')
    shop.git("config", "core.hooksPath", ".hooks"), shop.write("mine", "uncommitted")
    bridge = machine.bridge("--isolate")
    bridge.send("@@write secret x", "bad"), bridge.send("/isolate off\n@@write fine x", "good")

    assert (
        "pre-commit hook refused this, so nothing was committed.\n| secret\n"
        in bridge.refusal("/commit", "bad")["message"]
    )
    assert refs_of(shop) == ["refs/heads/main"] and bridge.send("/commit —no-verify Anyway", "bad")
    assert bridge.send("/commit Fine", "good")
    messages = [shop.git("log", "-1", "--format=%B", f"codex/{name}").strip() for name in ("bad", "good")]
    assert messages == [b"Anyway", b"Fine\nOn: codex/good"]


@pytest.mark.parametrize("place", ["on", "off"])
def test_a_verdict_says_where_the_commit_differs_from_what_was_checked(machine, shop, place):
    shop.commit(**{".gitattributes": "* text=auto\n", "windows": "one\r\n", ".gitignore": "left-behind\n"})
    shop.write("rate", "mine 1\n"), shop.write("draft", "x")
    bridge = machine.bridge()
    bridge.send(f"/isolate {place}\n/check {CHECK}\n@@write new x", "job")

    assert "folder that was checked, in draft, rate." in answer_of(bridge.send("/commit", "job"))


def test_a_hook_is_stopped_at_its_time_limit(machine, shop, monkeypatch):
    monkeypatch.setattr("hermes_codex.bridge.verbs.hook_runs.HOOK_SECONDS", 0.3)
    write_program(shop.root / ".git/hooks/pre-commit", "#!/bin/sh\nsleep 60\n")
    bridge = machine.bridge()
    bridge.send("@@write new x", "job")

    assert "time limit" in bridge.refusal("/commit", "job")["message"] and refs_of(shop) == ["refs/heads/main"]


def test_push_sends_one_branch_opens_one_pull_request_and_never_forces(machine, shop):
    remote = add_remote(machine, shop)
    write_program(shop.root / ".git/hooks/pre-push", "#!/bin/sh\nexit 1\n")
    shop.git("tag", "-am1", "v1"), shop.git("config", "push.followTags", "true")
    shop.git("config", "remote.origin.mirror", "true")
    bridge = machine.bridge("--allow-push")
    assert "/push" in shown_to_hermes(bridge.send(f"/check {CHECK}\n@@write new x\n@@say It is new.", "job"))
    assert "/commit first" in bridge.refusal("/push", "job")["message"]
    assert "Next: /push" in answer_of(bridge.send("/commit Add it", "job"))

    assert "Opened https://example.com/pull/1" in answer_of(bridge.send("/push", "job"))
    bridge.send("@@write more x", "job")
    assert "that the branch lacks" in answer_of(bridge.send("/push", "job")) and refs_of(remote) == [
        "refs/heads/codex/job"
    ]
    pull = remote.pulls.read_text()
    assert pull.count("--draft") == 1 and all(one in pull for one in ("--title=Add it", "It is new.", "Check passed"))
    theirs = remote.git("commit-tree", "-mTheirs", "-pcodex/job", "codex/job^{tree}").decode().strip()
    remote.git("update-ref", "refs/heads/codex/job", theirs), bridge.send("/commit More", "job")
    assert "never forces" in bridge.refusal("/push", "job")["message"]


def test_push_needs_the_flag_passes_on_a_link_and_shows_no_secret(machine, shop):
    remote, bridge = add_remote(machine, shop), machine.bridge()
    bridge.send("@@write new x", "job"), bridge.send("/commit", "job")
    assert "--allow-push" in bridge.refusal("/push", "job")["message"] and refs_of(remote) == []
    bridge.stop(), (machine.root / "signed-out").touch()
    write_program(remote.root / "hooks/post-receive", "#!/bin/sh\necho Visit https://t0ken@example.com/new/job\n")
    bridge = machine.bridge("--allow-push")

    reply = answer_of(bridge.send("/push", "job"))
    assert "example.com/new/job" in reply and "t0ken" not in reply and not remote.pulls.exists()
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        shop.git("remote", "set-url", "origin", f"http://t0ken@127.0.0.1:{closed.getsockname()[1]}/r.git?key=s3cret")
        reply = bridge.refusal("/push", "job")["message"]
    assert "could not push" in reply and "t0ken" not in reply and "s3cret" not in reply
    shop.git("config", "credential.helper", f"!'{shop.root}/helper.sh'")
    assert "an agent could have written" in bridge.refusal("/push", "job")["message"]
    shop.git("config", "--unset", "credential.helper"), shop.git("remote", "set-url", "origin", "./inner.git")
    assert "could have written hooks" in bridge.refusal("/push", "job")["message"]
