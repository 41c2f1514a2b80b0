"""A conversation's own home: what is in it, what a run cannot make of it, and when it goes."""

import os
import shutil
from pathlib import Path

import pytest

from hermes_codex.bridge import homes
from hermes_codex.executors.own_home import furnish
from tests.support.checkout import posix_only
from tests.support.waiting import until


@pytest.fixture
def furnished(machine):
    def furnished(*names, has_network=False, **variables):
        for name in names:
            (machine.home / name).parent.mkdir(parents=True, exist_ok=True)
            (machine.home / name).touch()
        environ = machine.env | {name: str(value) for name, value in variables.items()}
        return furnish(machine.root / "own", environ, machine.workspace, lambda _: True, has_network=has_network)

    return furnished


@posix_only
def test_it_follows_the_persons_home_and_keeps_what_a_run_made(machine, furnished):
    home = Path(furnished(".old", ".config/a/settings").variables["HOME"])
    (home / ".mine").touch(), (machine.home / ".old").unlink()
    furnished(".new")

    assert sorted(os.listdir(home)) == [".config", ".mine", ".new"]
    assert (home / ".config/a").readlink() == machine.home / ".config/a" and not (home / ".config").is_symlink()


@posix_only
@pytest.mark.parametrize("name", ["", "home", "home/.config", "CARGO_HOME"])
def test_no_link_is_made_through_one_that_a_run_left(machine, furnished, name):
    (elsewhere := machine.root / "elsewhere").mkdir()
    place = furnished(".config/a/settings", ".cargo/config.toml", has_network=True).folder / name
    shutil.rmtree(place), place.symlink_to(elsewhere)
    furnished(has_network=True)

    assert os.listdir(elsewhere) == []


@posix_only
def test_caches_and_stores_that_the_person_has_moved_are_found_and_spared(machine, furnished):
    (machine.workspace / "go.mod").touch()
    (machine.home / ".config/go").mkdir(parents=True)
    (machine.home / ".config/go/env").write_bytes(f"\ufeffGOMODCACHE={machine.home}/mods\r\n\r\n".encode())
    chosen = {"XDG_CACHE_HOME": machine.home / "big", "NPM_CONFIG_CACHE": machine.home, "GOPATH": "/one:/two"}
    offline = furnished("big/ms-playwright/chromium/chrome", "mods/example.test/a@v1/a.go", **chosen)
    online, later = furnished(has_network=True, **chosen), furnished(**chosen)

    assert Path(offline.variables["XDG_CACHE_HOME"], "ms-playwright/chromium").is_symlink()
    assert Path(offline.caches["NPM_CONFIG_CACHE"]).parent == offline.folder
    assert (offline.variables["GOMODCACHE"], offline.variables["GOPATH"]) == (f"{machine.home}/mods", "/one:/two")
    assert Path(online.variables["GOMODCACHE"], "example.test/a@v1").is_symlink()
    assert online.variables["GOPATH"] == f"{online.folder}/GOPATH:/two"
    assert later.variables["GOMODCACHE"] == online.variables["GOMODCACHE"]


def marked(machine):
    return sorted(path.stem for path in machine.home.glob("*-work/own/homes/*/own/*.mark"))


def use(machine, bridge, context, size=0, opening=""):
    """Have a task on that context, and leave a file of its name in the home that it was given."""
    before = set(machine.home.glob("*-work/own/homes/*/own"))
    task = bridge.send(f"{opening}hi", context)
    [own] = set(machine.home.glob("*-work/own/homes/*[!g]/own")) - before
    (own / f"{context}.mark").write_bytes(bytes(size))
    until(lambda: not bridge.inside.ledger.is_live(task["id"]))
    return task


def test_it_goes_with_a_conversation_that_is_deleted_or_evicted_and_a_namesake_starts_afresh(machine, bridge):
    tasks = {name: use(machine, bridge, name) for name in ("evicted", "deleted", "again", "kept")}
    bridge.inside.ledger.delete([tasks["deleted"]["id"], tasks["again"]["id"]])
    bridge.send("hi", "again")
    until(lambda: not bridge.inside.ledger.live())
    bridge.inside.ledger.tidy(2), bridge.inside.homes.tidy()

    assert marked(machine) == ["kept"]


def test_the_least_recent_go_past_a_limit_but_none_that_is_in_use(machine, bridge, monkeypatch):
    for name, size in (("busy", 0), ("old", 0), ("large", 10**6), ("new", 0)):
        use(machine, bridge, name, size)
    bridge.submit("@@hold never", "busy"), machine.await_start("@@hold")
    left = []
    for limit, value in (("MAX_BYTES", 10**6), ("MAX_HOMES", 1), ("MAX_IDLE", -1)):
        monkeypatch.setattr(homes, limit, value)
        bridge.inside.homes.tidy()
        left.append(marked(machine))

    assert left == [["busy", "new", "old"], ["busy", "new"], ["busy"]]


def test_it_goes_when_the_copy_is_discarded(machine, bridge, code):
    code.at(machine.workspace).init().commit(a="a\n")
    use(machine, bridge, "job", opening="/isolate on\n@@write b b\n")
    bridge.send("/discard", "job")

    until(lambda: bridge.inside.homes.tidy() or not marked(machine), "the home to go")
