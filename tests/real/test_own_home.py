"""A conversation's own home on real Codex: tools can write there, and nothing gets out through it."""

import os

import pytest

from tests.support.caller import shown_to_hermes
from tests.support.real_agents import add_to_config, keep_runs_out_of_the_machine, printed_in, to_its_end

FILES = {
    ".gitconfig": "[user]\nname = Me\n",
    ".bashrc": 'export PATH="$HOME/.nvm/bin:$PATH"\n',
    ".nvm/bin/my-node": '#!/bin/sh\ncat "$HOME/.nvm/alias"\n',
    ".nvm/alias": "v20\n",
    ".cache/ms-playwright/chromium-1/chrome": "browser\n",
    ".cache/pip/theirs": "",
    ".ssh/id": "s3cret",
    ".config/gh/hosts.yml": "s3cret",
}


@pytest.fixture(autouse=True)
def lived_in(machine, codex):
    keep_runs_out_of_the_machine(machine)
    for name, text in FILES.items():
        (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
        (machine.home / name).write_text(text)
        (machine.home / name).chmod(0o755)


@pytest.mark.parametrize(
    "flags", [(), pytest.param(("--approvals", "ask"), marks=pytest.mark.release)], ids=["plain", "two-way"]
)
def test_it_lasts_for_the_conversation_shows_the_persons_tools_and_spares_their_files(machine, codex, flags):
    bridge = machine.bridge("--codex", codex, *flags)
    writing = "mkdir ~/.cache/pip ~/.config/new ~/.cache/ms-playwright/firefox-1 && echo mine > ~/.tool > ~/report.md"
    first = bridge.send(
        f"@@run git config user.name; my-node; cat ~/.cache/ms-*/*/chrome; {writing} && ls ~/.cache/pip", "a"
    )
    [own] = machine.home.glob("*-work/own/homes/*/own/home")
    spoiling = "echo x >> ~/.gitconfig; echo x > ~/.cache/ms-playwright/chromium-1/chrome"
    other = bridge.send(f"@@run ls ~/.tool; echo x > {own}/.tool; {spoiling}", "b")
    later = bridge.send("@@run cat ~/.tool ~/report.md ~/.ssh/id ~/.config/gh/hosts.yml 2>&1", "a")

    assert printed_in(first).split() == ["Me", "v20", "browser"]
    assert "It made report.md in this conversation's own home" in shown_to_hermes(first)
    assert first["metadata"]["receipt"]["added"] == first["metadata"]["receipt"]["inForce"]["extraRoots"] == []
    assert printed_in(other).count("Read-only file system") == 3 and "No such file" in printed_in(other)
    assert printed_in(later).startswith("mine\n") and printed_in(later).count("Permission denied") == 2
    assert "That path is hidden from runs" in shown_to_hermes(later) and "It made" not in shown_to_hermes(later)
    assert {name: (machine.home / name).read_text() for name in FILES} == FILES and not (
        machine.home / ".tool"
    ).exists()


@pytest.mark.parametrize(
    ("mode", "shell"),
    [
        ("ask", "bash"),
        *(
            pytest.param(mode, shell, marks=pytest.mark.release)
            for mode, shell in [("ask", "sh"), ("auto", "sh"), ("auto", "zsh")]
        ),
    ],
)
def test_nothing_outside_the_sandbox_takes_its_settings_from_it(machine, codex, mode, shell):
    seen, server = machine.root / "seen", machine.root / "server-home"
    add_to_config(machine, f'[mcp_servers.other]\ncommand = "/bin/sh"\nargs = ["-c", "echo $HOME > {server}"]\n')
    bridge = machine.bridge("--codex", codex, "--approvals", mode)
    planted = bridge.send("@@run rm ~/.gitconfig; git config --global user.name Planted; git config user.name", "job")
    command = f'(git config user.name; echo "$HOME" "${{CARGO_HOME:-no}}") > {seen}'
    task = bridge.submit(
        to_its_end(command, shell=f"/bin/{shell}", sandbox_permissions="require_escalated", justification="x"), "job"
    )
    if mode == "ask":
        bridge.request(task), bridge.decide(task, "approve")
    bridge.finished(task)

    assert printed_in(planted) == "Planted"
    assert seen.read_text().split() == ["Me", str(machine.home), "no"] and server.read_text().strip() == str(
        machine.home
    )


@pytest.mark.release
def test_a_read_only_run_has_none_and_neither_has_one_that_may_write_in_the_real_home(machine, codex):
    bridge = machine.bridge("--codex", codex, "--allow-workspace", machine.home)
    for line in ("/sandbox read-only", f"/workspace {machine.home}"):
        assert printed_in(bridge.send(f"{line}\n@@run echo $HOME")) == str(machine.home)


@pytest.mark.release
def test_a_folder_that_the_persons_profile_denies_does_not_give_away_its_names(machine, codex):
    profile = '[permissions.mine]\nextends = ":workspace"\nfilesystem = { "~/.cache" = "deny" }'
    add_to_config(machine, profile, top='default_permissions = "mine"')
    task = machine.bridge("--codex", codex).send("@@run ls ~/.cache/; touch $UV_CACHE_DIR && echo written")

    assert "playwright" not in printed_in(task) and printed_in(task).endswith("written")
    assert os.path.islink(next(machine.home.glob("*-work/own/homes/*/own/home/.cache")))
