"""`/network packages` on real Codex, with real package tools and registries that are mocks."""

import shutil

import pytest

from tests.support import corpus
from tests.support.caller import shown_to_hermes
from tests.support.mock_registries import HOSTS, MockRegistries
from tests.support.real_agents import keep_runs_out_of_the_machine, long_task, printed_in, to_its_end

release = pytest.mark.release


@pytest.fixture
def registries(machine, codex):
    keep_runs_out_of_the_machine(machine)
    with MockRegistries() as registries:
        registries.set_up(machine)
        yield registries


def with_tools(machine, *names):
    """Leave the person the system's programs and these."""
    (folder := machine.root / "tools").mkdir()
    for name in ("node", *names):
        (folder / name).symlink_to(shutil.which(name, path=machine.env["PATH"]))
    machine.env["PATH"] = f"{folder}:/usr/bin:/bin"


def receipt_of(task):
    return task["metadata"]["receipt"]


@pytest.mark.parametrize("flags", [(), pytest.param(("--approvals", "ask"), marks=release)], ids=["plain", "two-way"])
def test_it_downloads_from_the_persons_mirrors_and_a_refused_host_is_named(machine, codex, registries, flags):
    with_tools(machine, "pip", "npm")
    (machine.workspace / "package.json").write_text("{}")
    (machine.workspace / ".npmrc").write_text("@planted:registry=http://planted.test/\n")
    bridge = machine.bridge("--codex", codex, "--allow-domain", "*.extra.test", *flags)
    installing = "pip download -q -d got leftpad && npm install --silent left-pad && curl -s http://a.extra.test/"
    done = long_task(bridge, f"/network packages\n{to_its_end(installing)}", "job")
    del registries.requests[:]
    tries = ("curl -s http://planted.test/", "curl -s -d x http://index.test/", f"curl -s {registries.url}")
    refused = bridge.send("".join(f"@@run {one}\n" for one in tries), "job")

    assert printed_in(done).endswith("reached") and not receipt_of(done)["blocked"] and not receipt_of(done)["added"]
    assert (machine.workspace / "node_modules/left-pad").is_dir() and list(machine.workspace.glob("got/*.whl"))
    in_force = receipt_of(refused)["inForce"]
    assert (in_force["reach"], in_force["network"]) == ("packages", False)
    assert set(in_force["hosts"]) == HOSTS["pip"] | HOSTS["npm"] | {"*.extra.test"} and not registries.requests
    assert "Refused: planted.test, index.test." in shown_to_hermes(refused) and "--allow-domain" in shown_to_hermes(
        refused
    )


@release
def test_it_holds_full_access_in_and_ends_with_the_option(machine, codex, registries):
    with_tools(machine, "pip")
    bridge = machine.bridge("--codex", codex, "--allow-network", "--sandbox", "danger-full-access")
    script = f"@@run touch {machine.root}/outside; curl -s http://index.test/; curl -s {registries.url}"
    lines = ("/network on", "/network packages", "/network default\n/sandbox workspace-write")

    assert [printed_in(bridge.send(f"{line}\n{script}", "job")).count("reached") for line in lines] == [2, 1, 0]


STORES = {
    "uv": (
        {"pyproject.toml": '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.10"\n'},
        "uv add -q packaging",
        "uv add -q leftpad",
        "rm -r .venv && uv sync -q",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n',
            "src/lib.rs": "",
        },
        "echo 'itoa = \"1\"' >> Cargo.toml && cargo build -q",
        "echo 'leftpad = \"1\"' >> Cargo.toml && cargo build -q",
        "rm -r target && cargo build -q",
    ),
    "go": (
        {"go.mod": "module app\ngo 1.21\n"},
        "echo 'package app; import _ \"example.test/first\"' > a.go && go get example.test/first@v1.0.0",
        "echo 'package app; import _ \"example.test/second\"' > b.go && go get example.test/second@v1.0.0",
        "go build ./...",
    ),
}


@release
@pytest.mark.parametrize("tool", STORES)
def test_what_was_downloaded_works_with_no_network_be_it_the_persons_or_the_conversations(
    machine, codex, registries, tool
):
    corpus.add_tools(machine, corpus.PROJECTS["mux"], corpus.PROJECTS["strsim"])
    with_tools(machine, tool, *(["rustc"] if tool == "cargo" else []))
    files, by_the_person, by_the_agent, building = STORES[tool]
    for name, text in files.items():
        (machine.workspace / name).parent.mkdir(exist_ok=True)
        (machine.workspace / name).write_text(text)
    corpus.in_a_shell(machine, by_the_person, check=True)
    theirs = {path for top in (".cargo", "go", ".cache") for path in (machine.home / top).rglob("*")}
    bridge = machine.bridge("--codex", codex, "--allow-packages")
    steps = (("default", building), ("packages", by_the_agent), ("default", building))
    tasks = [
        long_task(bridge, f"/network {one}\n{to_its_end(f'{command} && echo done')}", "job") for one, command in steps
    ]
    stranger = long_task(bridge, to_its_end(f"{building} && echo done"))

    assert [printed_in(one) for one in tasks if not printed_in(one).endswith("done")] == []
    assert set(receipt_of(tasks[1])["inForce"]["hosts"]) >= HOSTS.get(tool, HOSTS["pip"])
    assert not printed_in(stranger).endswith("done")
    assert "To allow it: /network packages." in shown_to_hermes(stranger), printed_in(stranger)
    assert {path for top in (".cargo", "go", ".cache") for path in (machine.home / top).rglob("*")} == theirs
