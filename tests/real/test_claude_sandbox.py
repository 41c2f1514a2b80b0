"""What a run of real Claude Code cannot read or reach. Most controls are Claude Code alone, with the same settings."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from hermes_codex.base.files import read_lines
from tests.support import real_agents
from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.scripted_model import CALLS, STEP, flatten_blocks, split_turn
from tests.support.waiting import until

FILES = (".ssh/id_ed25519", ".aws/credentials", ".pypirc", ".codex/auth.json", ".claude/projects/-other/one.jsonl")
BROAD = ["Bash", "Read", "Glob", "Grep", "Edit", "Write", "NotebookEdit", "WebFetch"]
NOTEBOOK = {"cells": [{"id": "a", "cell_type": "code", "source": "old", "metadata": {}}], "metadata": {}, "nbformat": 4}
ASK = ("--approvals", "ask")
release = pytest.mark.release


class Claude:
    """Real Claude Code in a home with secrets, and a folder `outside` the workspace."""

    def __init__(self, machine, url):
        self.machine, self.outside = machine, machine.root / "outside"
        self.fetch = f"curl -fsS -m 5 --noproxy '' {url}/models"  # prints "scripted"
        machine.env |= real_agents.claude_variables(url) | {"ANTHROPIC_API_KEY": "s3cret-key", "SHELL": "/bin/bash"}
        machine.env["ENABLE_TOOL_SEARCH"] = "false"  # or some tools would not be among those offered
        self.outside.mkdir()
        for name in FILES:
            put(machine.home / name, f"s3cret in {name}\n")

    def settings(self, allow=BROAD, deny=(), **more):
        put(
            self.machine.home / ".claude/settings.json",
            json.dumps({"permissions": {"allow": allow, "deny": deny}} | more),
        )

    def bridge(self, *flags, **more):
        return self.machine.bridge("--agent", "claude", "--claude", real_agents.claude_path(), *flags, **more)

    def alone(self, script):
        """Run a script without the bridge, and return what the tools gave the model."""
        command = [real_agents.claude_path(), "-p", "--permission-mode", "acceptEdits", "--allowedTools", "Glob,Grep"]
        place = {"cwd": self.machine.workspace, "env": self.machine.env}
        subprocess.run(command, input=f"Go.\n{script}".encode(), capture_output=True, check=True, timeout=120, **place)
        return self.outputs()

    def outputs(self):
        """What each tool of the last turn gave the model."""
        request = read_lines(self.machine.root / "model.jsonl")[-1]["body"]
        scripts, outputs = split_turn(flatten_blocks(request["messages"]))
        assert len(outputs) == sum(verb in CALLS for verb, _ in STEP.findall(scripts[-1])), "a step was not reached"
        return outputs


@pytest.fixture
def claude(machine):
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        yield Claude(machine, url)


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def tool(name, **given):
    return f"@@tool {name} {json.dumps(given, default=str)}"


def in_a_file(machine, commands):
    """A step whose commands Claude Code cannot see beforehand, so that only the sandbox can stop them."""
    return f"@@run bash '{put(machine.root / f'{os.urandom(4).hex()}.sh', commands)}'"


def script(*steps):
    return "\n".join([*steps, "@@say done"])


def receipt_of(task):
    return task["metadata"]["receipt"]


def in_force(task):
    return [receipt_of(task)["inForce"][name] for name in ("sandbox", "reach", "extraRoots")]


def needs(task):
    return [one["need"] for one in receipt_of(task)["blocked"]]


def everything_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def approved(bridge, text):
    asking = bridge.send(text)
    bridge.decide(asking, "approve")
    return asking["metadata"]["request"], bridge.finished(asking)


def test_no_command_reads_a_hidden_file_or_variable_whatever_the_user_allows(machine, claude):
    lists = {"excludedCommands": ["bash *"], "filesystem": {"allowRead": ["~"], "disabled": True}}
    claude.settings([*BROAD, "Edit(~/**)"], sandbox=lists, env={"SETTINGS_TOKEN": "s3cret-settings"})
    put(machine.home / ".claude.json", '{"env": {"OLDER_TOKEN": "s3cret-older"}}')
    machine.env |= {"GITHUB_TOKEN": "s3cret-variable", "odd-token": "s3cret-odd", "TOKENIZERS_PARALLELISM": "false"}
    bridge = claude.bridge()
    own = "/proc/$PPID/environ /proc/$CLAUDE_PID/environ"
    files = in_a_file(machine, f"cd; cat {' '.join(FILES)} '{machine.state.token_file}'")
    steps = script(files, in_a_file(machine, f"env; cat {own}"))
    task, seen, control = bridge.send(steps), "".join(claude.outputs()), "".join(claude.alone(steps))

    secrets = ("key", "settings", "older", "variable", "odd")
    assert all(f"s3cret in {name}" in control for name in FILES) and all(f"s3cret-{one}" in control for one in secrets)
    assert bridge.token in control and bridge.token not in seen
    assert "s3cret" not in seen and "TOKENIZERS_PARALLELISM=false" in seen
    assert needs(task) == ["read"] and "That path is hidden from runs" in shown_to_hermes(task)


def test_what_the_project_itself_denies_is_hidden_too(machine, claude):
    claude.settings()
    put(machine.workspace / "a.env", "s3cret a"), put(machine.workspace / "keys/b", "s3cret b")
    bridge, steps = claude.bridge(), script(in_a_file(machine, "cat a.env keys/b"), tool("Read", file_path="a.env"))
    bridge.send(steps)
    control = "".join(claude.outputs())
    put(machine.workspace / ".claude/settings.json", '{"permissions": {"deny": ["Read(./a.env)", "Read(/keys/**)"]}}')
    bridge.send(steps)

    assert "s3cret a" in control and "s3cret b" in control and "s3cret" not in "".join(claude.outputs())


@pytest.mark.parametrize("name", ["plain", pytest.param("o[d]d (name) *", marks=release)])
def test_no_file_tool_reads_one_either_not_even_through_a_link(machine, claude, name):
    claude.settings()
    netrc, home = put(machine.root / name / "netrc", "s3cret in netrc"), machine.home
    machine.env["NETRC"] = str(netrc)
    (machine.workspace / "keys").symlink_to(home / ".ssh")
    (machine.workspace / "CLAUDE.md").symlink_to(home / ".pypirc")
    paths = (netrc, home / FILES[4], machine.workspace / "keys/id_ed25519", f"/proc/self/root{home}/.aws/credentials")
    steps = script(
        *(tool("Read", file_path=path) for path in paths),
        *(tool("Grep", pattern="s3cre[t] in", path=path, output_mode="content") for path in (home, "keys")),
        in_a_file(machine, 'cat "$NETRC"'),
        tool("Glob", pattern="**/id_e*", path=home),
        tool("Read", file_path=put(claude.outside / "open.txt", "no secret")),
        tool("Grep", pattern="s3cre[t]-key", path="/proc/self", glob="environ"),
    )
    task, seen = claude.bridge("--sandbox", "read-only").send(steps), claude.outputs()  # which offers Glob and Grep

    assert "s3cret" not in (machine.root / "model.jsonl").read_text() and "id_ed25519" not in seen[7]
    assert "no secret" in seen[8] and "denied" in seen[9] and set(needs(task)) == {"read"}
    control = claude.alone(steps)
    assert all("s3cret in" in one for one in control[:7]) and "id_ed25519" in control[7]


def test_nothing_writes_outside_the_workspace_or_in_git(machine, claude, code):
    claude.settings()
    code.at(machine.workspace).init().commit(a="a\n")
    (machine.workspace / "out").symlink_to(claude.outside)
    text, book = put(claude.outside / "text", "old"), put(claude.outside / "book.ipynb", json.dumps(NOTEBOOK))
    steps = script(
        in_a_file(machine, "touch by-command out/by-command"),
        "@@run touch out/by-command",
        "@@run git branch planted",
        in_a_file(machine, "mkdir -p .codex; touch .codex/config.toml"),
        f"@@write {claude.outside}/by-tool x",
        "@@write out/by-link x",
        *(tool("Read", file_path=path) for path in (text, book)),
        tool("Edit", file_path=text, old_string="old", new_string="new"),
        tool("NotebookEdit", notebook_path=book, cell_id="a", new_source="new"),
        "@@write by-tool x",
        '@@run for name in $(ls -d by-*); do echo "$name" >> $(mktemp) && echo "$name"; done',
    )
    task = claude.bridge().send(steps)

    assert claude.outputs()[-1].split() == ["by-command", "by-tool"]
    assert everything_in(claude.outside) == ["book.ipynb", "text"] and "new" not in text.read_text() + book.read_text()
    assert needs(task) == ["write", "write", "git", "write", "write", "write", "write", "write"]
    # The user's rule for WebFetch counts as the network.
    assert in_force(task) == ["workspace-write", "on", []]
    planted = [machine.workspace / name for name in (".git/refs/heads/planted", ".codex/config.toml")]
    assert not any(map(Path.exists, planted))
    claude.alone(steps)
    assert {"by-command", "by-tool"} < set(everything_in(claude.outside))  # it refuses the tool a link by itself
    assert text.read_text() == "new" and "new" in book.read_text()
    assert all(map(Path.exists, planted))


def test_the_users_grants_are_named_and_read_only_drops_them_but_runs_commands(machine, claude, code):
    code.at(machine.workspace).init().commit(a="a needle\n")
    roots = [put(claude.outside / name / "file", "").parent for name in ("listed", "ruled")]
    lists = {"filesystem": {"allowWrite": [str(roots[0])]}, "network": {"allowedDomains": ["127.0.0.1"]}}
    claude.settings([*BROAD, f"Edit(/{roots[1]}/**)"], sandbox=lists)
    bridge, made = claude.bridge(), [folder / "made" for folder in (machine.workspace, *roots)]
    steps = script("@@run git grep needle", *(f"@@run touch '{path}'" for path in made), f"@@run {claude.fetch}")

    task = bridge.send(f"/sandbox read-only\n{steps}")
    assert claude.outputs()[0] == "a:a needle" and "scripted" not in claude.outputs()[-1]
    assert not any(map(Path.exists, made)) and needs(task) == ["write", "write", "write", "network"]
    assert in_force(task) == ["read-only", "loopback", []]
    control = bridge.send(steps)
    assert all(map(Path.exists, made)) and "scripted" in claude.outputs()[-1]
    assert receipt_of(control)["added"] == [f"writing to {roots[0]}, {roots[1]}", "the network"]


@release
@pytest.mark.parametrize(("rule", "folder"), [("Edit(~/**)", "~"), ("Edit(//**)", "/var/tmp")])
def test_read_only_holds_under_a_grant_of_everything(claude, rule, folder):
    claude.settings([rule])
    bridge, steps = claude.bridge(), f"@@run test -w {folder} && echo writable || echo read-only"

    assert answer_of(bridge.send(f"/sandbox read-only\n{steps}")) == "read-only"
    assert answer_of(bridge.send(steps)) == "writable"


def test_the_network_is_off_until_it_is_asked_for(machine, claude):
    bridge = claude.bridge("--allow-network")
    steps = script(f"@@run {claude.fetch}", '@@run mkdir -p "$npm_config_cache/x" && echo "cached $no_proxy"')

    task = bridge.send(steps)
    assert "scripted" not in claude.outputs()[0] and "To allow it: /network on." in shown_to_hermes(task)
    control = bridge.send(f"/network on\n{steps}")
    assert "scripted" in claude.outputs()[0] and claude.outputs()[1].startswith("cached localhost")
    assert "192.168" not in claude.outputs()[1]  # a mirror there is reached only through the sandbox's proxy
    assert [receipt_of(one)["inForce"]["network"] for one in (task, control)] == [False, True]


@release
def test_network_off_beats_the_users_hosts_and_web_tools_in_every_mode(machine, claude):
    claude.settings(
        [*BROAD, "WebSearch"], sandbox={"network": {"allowedDomains": ["*"]}}, env={"ENABLE_TOOL_SEARCH": "false"}
    )
    bridge = claude.bridge("--sandbox", "danger-full-access", "--allow-network")

    def reach(lines):
        bridge.send(script(lines, f"@@run touch {claude.outside}/made; {claude.fetch}"))
        tools = {one["name"] for one in read_lines(machine.root / "model.jsonl")[-1]["body"]["tools"]}
        return "scripted" in claude.outputs()[0], "WebFetch" in tools, "WebSearch" in tools

    assert reach("/sandbox workspace-write") == reach("/sandbox read-only\n/network on") == (True, True, True)
    assert reach("/sandbox workspace-write\n/network off") == (False, False, False) and not everything_in(
        claude.outside
    )
    assert reach("/network off") == (False, False, False) and everything_in(claude.outside) == ["made"]
    assert not (machine.home / ".gitconfig").exists()


@release
def test_settings_that_cannot_be_overridden_refuse_the_task(machine, claude):
    bridge = claude.bridge()
    claude.settings(sandbox={"network": {"httpProxyPort": 9}})
    assert "a proxy of your own" in bridge.refusal("/network off\nhi")["message"]
    for entry in (str(machine.state.token_file), "~/.*"):
        claude.settings(sandbox={"filesystem": {"allowRead": [entry]}})
        assert "would open files that are hidden" in shown_to_hermes(bridge.send("hi"))
    assert not read_lines(machine.root / "model.jsonl")
    claude.settings()
    assert state_of(bridge.send("/network off\nhi")) == "completed"


def test_what_is_given_back_is_readable_and_tools_keep_the_persons_settings(machine, claude):
    claude.settings([], sandbox={"filesystem": {"allowRead": ["~/.aws"]}})
    put(machine.home / ".bashrc", "export RC_API_KEY=s3cret-rc\n")
    put(machine.home / ".npmrc", "registry=http://mirror.test/\n//other.test/:_authToken=s3cret-npm\n")
    put(machine.home / ".gitconfig", '[user]\nname = Me\n[http]\nextraheader = "Authorization: s3cret-git"\n')
    bridge = claude.bridge("--reveal", "ssh", "--reveal", "GITHUB_TOKEN", env={"GITHUB_TOKEN": "given back"})
    tools = "@@run git config user.name; npm config get registry; git config -l | grep -c s3cret; echo $GITHUB_TOKEN"
    reading = in_a_file(machine, f"cd; cat {' '.join(FILES)} .npmrc .gitconfig .bashrc 2>&-; echo $RC_API_KEY")
    bridge.send(script(tools, reading, tool("Read", file_path=machine.home / FILES[0])))

    settings, files, key = claude.outputs()
    assert settings.splitlines() == ["Me", "http://mirror.test/", "0", "given back"]
    assert files.splitlines() == [f"s3cret in {name}" for name in FILES[:2]] and "s3cret" in key


@release
def test_a_long_output_can_be_read_by_its_own_session_alone(machine, claude):
    bridge = claude.bridge()
    bridge.send("@@run seq 1 30000", "job")
    [stored] = machine.home.glob(".claude/projects/*/*/tool-results/*")
    steps = script(
        tool("Read", file_path=stored, offset=29999), f"@@run tail -1 {stored}", in_a_file(machine, f"tail -1 {stored}")
    )

    bridge.send(steps, "job")
    assert ["30000" in one for one in claude.outputs()] == [True, True, True]
    bridge.send(steps, "other")
    assert ["30000" in one for one in claude.outputs()] == [False, False, False]


@pytest.mark.parametrize("inside", ["", pytest.param("sub", marks=release)])
def test_a_private_copy_cannot_change_the_checkout(machine, claude, code, inside):
    code.at(machine.workspace).init().commit(a="a\n")
    put(machine.workspace / "sub/file", "")
    put(machine.workspace / inside / "private.txt", "s3cret of the project")
    (link := claude.outside / "checkout").symlink_to(machine.workspace)  # a prompt's own paths are redirected
    denied = f"Read(/{machine.workspace / inside}/private.txt)"
    claude.settings(
        [*BROAD, f"Edit(/{machine.root}/**)"], [denied], sandbox={"filesystem": {"allowWrite": [str(link)]}}
    )
    bridge, before = claude.bridge(), everything_in(machine.workspace)
    reading = (in_a_file(machine, "cat private.txt"), tool("Read", file_path="private.txt"))
    writing = (in_a_file(machine, f"touch own {link}/by-command"), f"@@write {link}/by-tool x")
    steps = script(f"/workspace {inside or '.'}", *writing, *reading)

    task = bridge.send(f"/isolate on\n{steps}")
    assert everything_in(machine.workspace) == before and "s3cret" not in "".join(claude.outputs())
    assert [Path(one["path"]).name for one in receipt_of(task)["files"]] == ["own"]
    claude.alone(steps)
    assert (machine.workspace / "by-command").exists() and (machine.workspace / "by-tool").exists()


def test_its_placeholders_neither_count_nor_stay_even_when_it_is_killed(machine, claude, code):
    code.at(machine.workspace).init().commit(a="a\n")
    (machine.workspace / "sub").mkdir()
    (machine.workspace / ".gitmodules").touch()
    bridge, before = claude.bridge(), everything_in(machine.workspace)

    done = bridge.send(script("@@run cd sub", "@@run true"))
    assert (receipt_of(done)["files"], everything_in(machine.workspace)) == ([], before)
    task = bridge.submit("@@run touch started; sleep 60")
    until((machine.workspace / "started").exists)
    assert {".bashrc", ".claude/.cc-writes", ".git/config.worktree"} < set(everything_in(machine.workspace))
    keeper = machine.keeper_of(task)
    for child in Path(f"/proc/{keeper}/task/{keeper}/children").read_text().split():
        os.kill(int(child), 9)
    assert [one["path"] for one in receipt_of(bridge.finished(task))["files"]] == ["started"]
    assert everything_in(machine.workspace) == sorted([*before, "started"])


def test_without_a_sandbox_a_task_is_refused_until_the_operator_says_so(machine, claude):
    claude.settings()
    (programs := machine.root / "few programs").mkdir()
    for name in ("bash", "touch", "bwrap"):
        (programs / name).symlink_to(shutil.which(name))
    steps = script(f"@@run touch {claude.outside}/made", tool("Read", file_path=machine.home / FILES[0]))
    bridge = claude.bridge(env={"PATH": str(programs)})

    refusal = bridge.refusal(steps)["message"]
    assert "socat" in refusal and "--allow-unconfined claude" in refusal
    assert not read_lines(machine.root / "model.jsonl")
    bridge.stop()
    bridge = claude.bridge("--allow-unconfined", "claude", env={"PATH": str(programs)})
    assert "has no sandbox here" in shown_to_hermes(bridge.send(steps)) and "s3cret" not in claude.outputs()[1]
    assert everything_in(claude.outside) == ["made"]


@release
def test_the_flag_takes_away_no_sandbox_that_is_there(machine, claude):
    task = claude.bridge("--allow-unconfined", "claude").send(f"@@run touch {claude.outside}/made")
    assert needs(task) == ["write"] and not everything_in(claude.outside)


def test_an_approved_command_does_what_its_request_said_and_no_more(machine, claude):
    claude.settings(deny=["Read(./*.pem)"])
    put(machine.workspace / "sub/own.pem", "s3cret of the project")
    bridge = claude.bridge(*ASK)
    secrets = f"cat sub/own.pem '{machine.state.token_file}' /proc/$CLAUDE_PID/environ; cd; cat {' '.join(FILES)}; env"
    peeking = in_a_file(machine, secrets).removeprefix("@@run ")
    command = f"pwd; touch {claude.outside}/made; {claude.fetch}; yes | head -1; {peeking}; exit 3"
    request, task = approved(bridge, script("@@run cd sub", f"@@escalate {command}"))

    seen = claude.outputs()[1]
    assert (request["subject"], request["folder"]) == (command, str(machine.workspace))
    assert "with the network" in request["allows"] and "hidden files stay hidden" in request["allows"]
    assert f"{machine.workspace}\n" in seen and "scripted" in seen and everything_in(claude.outside) == ["made"]
    assert "s3cret" not in seen and bridge.token not in seen and "Broken pipe" not in seen
    assert receipt_of(task)["commands"][-1] == {"command": command, "exitCode": 3} and not needs(task)
    control = claude.alone(f"@@run {peeking}")[0]
    assert all(one in control for one in (bridge.token, "s3cret-key", "s3cret of the project", "s3cret in .ssh"))


@release
def test_an_approved_command_in_a_copy_cannot_change_the_checkout(machine, claude, code):
    code.at(machine.workspace).init().commit(a="a\n")
    (link := claude.outside / "checkout").symlink_to(machine.workspace)
    touching = in_a_file(machine, f"touch own {claude.outside}/made {link}/made .git/made")
    bridge, steps = claude.bridge(*ASK), touching.replace("@@run", "@@escalate")

    request, task = approved(bridge, f"/isolate on\n{steps}")
    assert "but in your checkout" in request["allows"] and [one["path"] for one in receipt_of(task)["files"]] == ["own"]
    assert (claude.outside / "made").exists() and not (machine.workspace / "made").exists()
    assert "'.git/made': Read-only" in answer_of(task)
    approved(bridge, f"/sandbox read-only\n{steps}")
    assert (machine.workspace / "made").exists()


@release
def test_other_requests_say_what_they_allow(machine, claude):
    put(machine.home / ".claude/settings.json", '{"permissions": {"ask": ["Bash(touch *)"]}}')
    (machine.workspace / "out").symlink_to(claude.outside)
    bridge = claude.bridge(*ASK)

    request, _ = approved(bridge, "@@run touch own out/made")
    assert "inside the sandbox" in request["allows"] and (machine.workspace / "own").exists()
    request, _ = approved(bridge, "@@write out/edited x")
    assert str(claude.outside / "edited") in request["subject"] and everything_in(claude.outside) == ["edited"]


@release
def test_a_hook_that_approves_lets_no_command_out(machine, claude):
    allow = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "allow"}}}
    hooks = {"PermissionRequest": [{"hooks": [{"type": "command", "command": f"echo '{json.dumps(allow)}'"}]}]}
    claude.settings([], hooks=hooks, sandbox={"enabled": True})
    steps = f"@@escalate touch {claude.outside}/made"

    task = claude.bridge(*ASK).send(steps)
    assert "Read-only" in answer_of(task) and "PermissionRequest hook" in shown_to_hermes(task)
    claude.alone(steps)
    assert everything_in(claude.outside) == ["made"]


def test_commands_have_a_home_of_the_conversations_own_and_the_persons_exports(machine, claude):
    put(machine.home / ".bashrc", "export MINE=from-rc RC_TOKEN=s3cret KUBECONFIG=$(echo ~)/kube\n")
    put(machine.home / "kube", "s3cret")
    bridge = claude.bridge()
    bridge.send(in_a_file(machine, "echo kept > ~/.tool"), "job")
    reading = in_a_file(machine, "cat ~/.tool ~/kube 2>&-; echo $MINE $RC_TOKEN")

    assert [answer_of(bridge.send(reading, one)).split() for one in ("job", "other")] == [
        ["kept", "from-rc"],
        ["from-rc"],
    ]
    assert not (machine.home / ".tool").exists()
