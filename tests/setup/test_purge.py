import re
import shutil
from fnmatch import fnmatch

import pytest

from hermes_codex.base.files import key_for
from hermes_codex.setup.purge import FILES, FOLDERS, purge
from hermes_codex.store.inbox import Box
from hermes_codex.store.work_area import WorkArea
from tests.support.environment import FIXTURES, ROOT
from tests.support.mcp_process import McpProcess
from tests.support.waiting import leeway, until

KEY = "0f" * 16
THEIRS = ("backups/photos.zip", "tasks/01/todo.md", "runs/12/result.csv", "inbox/letter.txt", "index/page.jsonl")
_BEFORE_A_NAME = r"state\.root / |self\.\w+ = root / |Shelf\([\w.]*state, "
PLACE = re.compile(rf"""(?:{_BEFORE_A_NAME})(?:f?"([^"]+)"|([A-Z_]+)\b)""")


def create(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


def files_left(state):
    return {path.relative_to(state.root).as_posix() for path in state.root.rglob("*") if path.is_file()}


def test_every_name_that_the_source_puts_in_the_state_directory_is_purged():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "hermes_codex").rglob("*.py"))
    names = set()
    for spelled, constant in PLACE.findall(source):
        names.update([spelled] if spelled else re.findall(rf'(?m)^{constant} = "(.+?)"', source))
    assert {"bridge.token", "hermes.token", "sidecar.log", "push", "inbox", "turns", "backups"} <= names
    names = {re.sub(r"\{[^}]*$", "0.json", re.sub(r"\{.*\}", "0", name)) for name in names} - {
        "copies",
        "guests.json",
    }  # which stay with unkept work
    assert [name for name in names if not any(fnmatch(name, ours) for ours in (*FILES, *FOLDERS))] == []


@pytest.mark.parametrize("theirs", [(), THEIRS])
def test_all_of_ours_goes_and_the_users_files_stay_even_in_folders_of_the_same_name(computer, theirs):
    state = computer.state
    shutil.copytree(FIXTURES / "state-v1" / "state", state.root, copy_function=shutil.copyfile)
    computer.changes().back_up(computer.hermes_config)
    Box(state, key_for("a client")).add("a task")
    create(state.root, f"push/{KEY}.json", f"turns/{KEY}.lock", "turns/guard", f"damaged/{KEY}.live.0f0f.bad")
    create(state.root, "sidecar.log.1", "index/stale", "bridge.token.0f0f0f0f.tmp", *theirs)
    purge(computer.changes())
    assert (files_left(state), state.root.exists()) == (set(theirs), bool(theirs))


def test_a_call_that_is_going_on_is_cancelled_and_leaves_nothing_behind(computer):
    create(computer.state.root, "inbound.token")
    variables = {"HERMES_A2A_URL": computer.gateway.url, "HERMES_TASK_TIMEOUT": str(leeway(0.2))}
    with McpProcess(computer.env | variables) as server:
        assert "/wait" in server.call("@@hold").text
    until(lambda: computer.gateway.ran)
    assert "cancel 1 timed-out call" in computer.run("uninstall", "--purge", "--dry-run").stdout
    assert computer.gateway.tasks[0].state == "WORKING"
    purge(computer.changes())
    assert (computer.gateway.tasks[0].state, computer.state.root.exists()) == ("CANCELED", False)


def test_a_folder_that_never_was_a_state_directory_is_not_touched(computer):
    create(computer.state.root, "launch.json", *THEIRS)
    assert "Nothing is installed" in computer.run("uninstall", "--purge").stdout
    assert files_left(computer.state) == {"launch.json", *THEIRS}


@pytest.mark.parametrize("spared", [(), ("own/copies/0f0f-1/shop/unkept", "theirs")])
def test_the_work_area_goes_but_for_copies_and_the_users_own_files(computer, spared):
    create(computer.state.root, "inbound.token")
    work = WorkArea(computer.state)
    for owner in ("", "tenant:red"):
        create(work.folder_of(owner), "homes/1/.cache/file")
        (work.folder_of(owner) / "copies").mkdir()
        work.others_than(owner)
    create(work.root, *spared)
    purge(computer.changes())

    assert files_left(work) - {".gitignore"} == set(spared) and work.root.exists() == bool(spared)
    assert not computer.state.root.exists()
