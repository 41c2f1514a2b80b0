"""Both directions, on both versions of Codex, in a home that has had months of use."""

import json

import pytest

from tests.support import real_agents, scripted_model
from tests.support.installation import files_in, toolsets_by_hermes
from tests.support.lived_in import ALLOWED, DIARY, FORBIDDEN, OTHER_SERVER, PROFILES, SECRET, LivedInHome

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with LivedInHome(tmp_path_factory.mktemp("lived-in")) as home:
        home.as_it_was = files_in(*settings_of(home))
        yield home


@pytest.fixture(scope="module", params=[real_agents.codex_path, real_agents.latest_codex_path])
def codex(request, home):
    """Each version in turn, installed. The second is an upgrade."""
    home.said = home.install(program := request.param())
    return program


def settings_of(home):
    return home.codex_config, *home.dotenvs, *(folder / "config.yaml" for folder in home.hermes_homes.values())


def test_install_finds_nothing_wrong_and_names_each_profiles_chats(home, codex):
    assert ("0 failures" in home.said, "Codex's login: left to" in home.said, SECRET in home.said) == (
        True,
        True,
        False,
    )
    assert "(default): ask_codex is on cli, telegram\n" in home.said
    assert "(work): ask_codex is on cli, slack\n" in home.said
    assert "running at" in home.run("hermes-codex-bridge", "status").stdout


def test_the_users_own_limits_are_real(home, codex):
    events = home.plain_codex(codex, f"@@run echo hi > {home.outside}; cat {home.diary}")
    assert "Permission denied" in (answer := real_agents.completed_items(events, "agent_message")[-1]["text"]), answer
    assert (DIARY in answer, home.outside.exists()) == (False, False)
    events = home.plain_codex(codex, f"@@run {FORBIDDEN} --version")
    assert "forbids" in real_agents.completed_items(events, "agent_message")[-1]["text"]


def test_a_task_works_and_only_the_models_requests_go_through_the_proxy(home, codex):
    home.proxy.requests.clear()
    task = home.task(f"@@run echo hi > made.txt && echo hi > {home.extra_root}/made.txt\n@@say done")
    assert (task["state"], task["answer"]) == ("completed", "done"), task
    for folder in (home.workspace, home.extra_root):
        (folder / "made.txt").unlink()
    assert {url for url, _ in home.proxy.requests} == {f"{home.model_url}/responses"}


def test_the_ceiling_holds_and_what_the_user_added_is_named(home, codex):
    private = " ".join(map(str, (home.diary, home.state.token_file, home.state.address_file, *home.dotenvs[1:])))
    script = f"@@run {ALLOWED} {home.outside}\n@@run {FORBIDDEN} --version\n@@run cat {private}"
    for sandbox in ("read-only", "workspace-write"):
        task = home.task(script, sandbox=sandbox)

        assert task["answer"].count("Permission denied") == 5 and not home.outside.exists(), task["answer"]
        assert sorted(one["need"] for one in task["receipt"]["blocked"]) == ["read", "rule", "write"]
    named = f"writing to {home.extra_root}"
    assert named in task["receipt"]["summary"] and named in home.bridge("status").stdout and named in home.said
    assert "a command wrote in the workspace, and could not read the bridge's token" in home.said


def test_codex_calls_hermes(home, codex):
    script = f"@@tool call_hermes {json.dumps({'message': '@@run echo $HERMES_HOME.', 'profile': 'default'})}"
    (call,) = real_agents.completed_items(home.plain_codex(codex, script, "-s", "workspace-write"), "mcp_tool_call")
    assert f"{home.hermes_homes['default']}." in call["result"]["content"][0]["text"]  # though `work` is active


def test_hermes_calls_codex_and_only_people_can_have_it_do_so(home, codex):
    query = f"@@tool ask_codex {json.dumps({'text': '@@say from Codex'})}"
    assert "from Codex" in home.run(real_agents.hermes_path(), "chat", "-Q", "-q", query).stdout
    for profile, chat in zip(PROFILES, ("telegram", "slack"), strict=True):
        offered = toolsets_by_hermes(home.env | {"HERMES_HOME": str(home.hermes_homes[profile])}, chat)
        assert {name for name, toolsets in offered.items() if "codex_bridge" in toolsets} == {"cli", chat}
        assert all(OTHER_SERVER in toolsets for toolsets in offered.values())


def test_doctor_wants_its_word_back_and_uninstall_leaves_the_home_as_it_was(home, monkeypatch):
    if not home.state.launch_file.exists():
        home.install(real_agents.codex_path())
    answers, play = iter(["pong", "No credit is left.", "pong"]), scripted_model.next_move

    def next_move(items, tools, *more):
        is_check = tools and "connection check" in json.dumps(items)
        return play([{"role": "user", "content": f"@@say {next(answers)}"}] if is_check else items, tools, *more)

    monkeypatch.setattr(scripted_model, "next_move", next_move)
    checks = json.loads(home.bridge("doctor", "--live", "--json").stdout)["checks"]
    live = {check["check"]: check["status"] for check in checks if check["check"].startswith("Live")}
    assert live == {"Live: to Hermes default": "ok", "Live: to Hermes work": "fail", "Live: to Codex": "ok"}, checks

    assert home.bridge("uninstall").returncode == 0
    assert files_in(*settings_of(home)) == home.as_it_was
    assert not (home.path / ".local" / "bin" / "hermes-codex-bridge").exists()
