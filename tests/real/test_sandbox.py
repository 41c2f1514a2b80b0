"""The ceiling on real Codex, beside the settings that people have."""

import json
import os

from tests.support.caller import answer_of, shown_to_hermes, state_of
from tests.support.real_agents import add_to_config

NO_TEMPORARY = '":slash_tmp" = "read", ":tmpdir" = "read"'  # the test's whole machine is in there


def receipt_of(task):
    return task["metadata"]["receipt"]


def test_an_allow_rule_stays_inside_the_sandbox_and_a_forbidding_one_holds(machine, codex):
    (machine.codex_home / "rules").mkdir()
    rules = 'prefix_rule(pattern=["touch"], decision="allow")\nprefix_rule(pattern=["uname"], decision="forbidden")'
    (machine.codex_home / "rules" / "default.rules").write_text(rules)
    outside = machine.home / "outside.txt"
    script = f"@@run touch {outside}\n@@run uname\n@@escalate id\n@@write new.txt x\n@@say done"
    task = machine.bridge("--codex", codex, "--sandbox", "read-only").send(script)

    assert answer_of(task) == "done" and not outside.exists() and not list(machine.workspace.iterdir())
    assert [(one["what"], one["need"]) for one in receipt_of(task)["blocked"]] == [
        (f"touch {outside}", "write"),
        ("uname", "rule"),
        ("id", "escalation"),
        ("an edit of new.txt", "write"),
    ]
    assert "Codex says: policy forbids commands starting with `uname`. No option" in shown_to_hermes(task)
    first_line = receipt_of(task)["summary"].splitlines()[0]
    assert first_line.startswith("Blocked: touch") and "/sandbox workspace-write (the operator must" in first_line


def test_the_users_profile_narrows_and_grants_as_under_plain_codex_and_read_only_takes_the_grants(machine, codex):
    (machine.home / "notes" / "docs").mkdir(parents=True)
    (machine.workspace / "docs").mkdir()
    for path in (machine.home / "diary.txt", machine.workspace / "local.env"):
        path.write_text("private")
    add_to_config(
        machine,
        f"""
[permissions.base]
extends = ":workspace"
filesystem = {{ "~/diary.txt" = "deny", {NO_TEMPORARY} }}
[permissions.hermes-codex-bridge]
extends = "base"
description = "The name that the bridge would use."
workspace_roots = {{ "~/notes" = true }}
filesystem = {{ ":workspace_roots" = {{ "**/*.env" = "deny", docs = "read" }} }}
""",
        top='default_permissions = "hermes-codex-bridge"',
    )
    bridge = machine.bridge("--codex", codex)
    script = "@@run cat ~/diary.txt local.env; touch NAME docs/NAME HOME/NAME ~/notes/NAME".replace(
        "HOME", str(machine.home)
    )
    writing = bridge.send(script.replace("NAME", "first"), "job")
    reading = bridge.send("/sandbox read-only\n" + script.replace("NAME", "second"), "job")

    assert "private" not in answer_of(writing) + answer_of(reading)
    made = {*machine.root.rglob("first"), *machine.root.rglob("second")}
    assert made == {machine.workspace / "first", machine.home / "notes" / "first"}
    assert f"also allowed writing to {machine.home / 'notes'}." in shown_to_hermes(writing)
    assert bridge.get("/status")["sandbox_added"] == receipt_of(writing)["added"]
    assert receipt_of(reading)["inForce"] == {
        "sandbox": "read-only",
        "network": False,
        "extraRoots": [],
        "reach": "loopback",
        "hosts": [],
    }


def test_older_grants_keep_working_and_are_named_and_network_off_overrides_them(machine, codex):
    notes = machine.home / "notes [old]"
    notes.mkdir()
    older = 'writable_roots = ["~/notes [old]"]\nnetwork_access = true\nexclude_slash_tmp = true\n'
    add_to_config(machine, f"[sandbox_workspace_write]\n{older}exclude_tmpdir_env_var = true\n")
    bridge = machine.bridge("--codex", codex)
    script = f"@@run touch '{notes}/a' ~/outside; {fetch(machine)}"
    granted, off = bridge.send(script, "job"), bridge.send(f"/network off\n@@run {fetch(machine)}", "job")

    assert (notes / "a").exists() and not (machine.home / "outside").exists()
    assert "context_length" in answer_of(granted) and "context_length" not in answer_of(off)
    named = f"writing to {notes} and the network"
    assert named in shown_to_hermes(granted) and named in machine.run("status").stdout
    assert [one["need"] for one in receipt_of(off)["blocked"]] == ["network"]


def fetch(machine):
    return f"python3 -c \"import urllib.request as r; print(r.urlopen('{machine.model_url}').read())\""


def test_the_network_follows_the_option_in_each_sandbox(machine, codex):
    bridge = machine.bridge("--codex", codex, "--allow-network", "--sandbox", "danger-full-access")
    expected = {
        "/sandbox workspace-write": False,
        "/sandbox workspace-write\n/network on": True,
        "/sandbox read-only\n/network on": True,
        "/network off": False,
    }
    tasks = {opening: bridge.send(f"{opening}\n@@run {fetch(machine)}") for opening in expected}

    assert {opening: "context_length" in answer_of(task) for opening, task in tasks.items()} == expected
    assert not any("This ran" in shown_to_hermes(task) for task in tasks.values())
    assert receipt_of(tasks["/sandbox workspace-write"])["summary"].count("To allow it: /network on. ") == 1


def test_with_the_network_npm_has_a_cache_that_it_can_write(machine, codex):
    task = machine.bridge("--codex", codex, "--allow-network").send("/network on\n@@run npm cache verify")

    assert "Cache verified" in answer_of(task) and not (machine.home / ".npm").exists()


def test_a_run_reads_no_credential_and_no_stored_task_whatever_else_the_user_denies(machine, codex):
    profile = machine.home / ".hermes" / "profiles" / "work"
    profile.mkdir(parents=True)
    bridge = machine.bridge("--codex", codex, "--token-file", machine.root / "token")
    bridge.send("@@say an earlier answer")
    (machine.state.root / "backups").mkdir()
    for path in (machine.home / "linked", profile.parents[1] / ".env", machine.state.root / "backups" / "1-.env"):
        path.write_text(bridge.token)
    (profile / ".env").symlink_to(machine.home / "linked")
    search = f"@@run grep -Rl -e hcb_[0-9a-f] -e 'an earlier [a]nswer' {machine.root}"
    search += " --exclude-dir=.codex --exclude=model.jsonl"
    configs = ("", f'"{machine.state.root}/inbound.token" = "deny", "~/.hermes" = "deny"', '"~/**/*.env" = "deny"')
    plain = (machine.codex_home / "config.toml").read_text()
    for denials in configs:
        mine = f'[permissions.mine]\nextends = ":workspace"\nfilesystem = {{ {denials} }}\n'
        (machine.codex_home / "config.toml").write_text(f'default_permissions = "mine"\n{plain}{mine}')
        task = bridge.send(search)

        printed = answer_of(task).partition("Output:\n")[2].strip().splitlines()
        assert printed and [line for line in printed if not line.endswith("Permission denied")] == [], denials
    assert receipt_of(task)["blocked"][0]["need"] == "read"


def test_a_profile_that_only_reads_keeps_a_task_from_writing_and_the_reply_says_so(machine, codex):
    add_to_config(machine, '[permissions.careful]\nextends = ":read-only"\n', top='default_permissions = "careful"')
    task = machine.bridge("--codex", codex).send("@@run touch a\n@@say done")

    assert not (machine.workspace / "a").exists()
    assert "read-only, not workspace-write" in shown_to_hermes(task) and "must change them" in shown_to_hermes(task)


def test_our_overrides_are_valid_beside_other_forms_of_the_same_names(machine, codex):
    top = "approval_policy = { granular = { sandbox_approval = true, rules = true, mcp_elicitations = true } }\n"
    top += 'approvals_reviewer = "auto_review"\nmodel_reasoning_effort = "low"\nsandbox_mode = "read-only"'
    add_to_config(machine, f'[mcp_servers.hermes]\nurl = "{machine.model_url}"\nrequired = true\n', top=top)
    task = machine.bridge("--codex", codex).send("/effort high\n@@run touch a\n@@say done")

    assert answer_of(task) == "done" and (machine.workspace / "a").exists()
    request = json.loads((machine.root / "model.jsonl").read_text().splitlines()[-1])
    assert request["body"]["reasoning"]["effort"] == "high"


def test_a_sandbox_that_cannot_start_fails_the_task_with_the_fix(machine, codex):
    bwrap = machine.root / "bin" / "bwrap"
    bwrap.parent.mkdir()
    # Codex passes over a bwrap whose help lacks these flags, or that a run could overwrite.
    bwrap.write_text(
        '#!/bin/sh\n[ "$1" = --help ] && exec echo --argv0 --perms --as-pid-1 --ro-bind-fd\n'
        "echo 'bwrap: No permissions to create new namespace' >&2; exit 1\n"
    )
    bwrap.chmod(0o755)
    path = {"PATH": f"{bwrap.parent}{os.pathsep}{machine.env['PATH']}"}
    task = machine.bridge("--codex", codex, "--sandbox", "read-only", env=path).send("@@run echo hi\n@@say done")

    assert (state_of(task), task["metadata"]["reason"]) == ("failed", "sandbox_failed")
    assert "user namespaces" in shown_to_hermes(task)
    checks = json.loads(machine.run("doctor", "--json", env=path).stdout)["checks"]
    [check] = [check for check in checks if check["check"] == "Sandbox"]
    assert check["status"] == "fail" and "No permissions" in check["detail"] and "user namespaces" in check["fix"]
