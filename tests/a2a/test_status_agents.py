from tests.support.machine import install_program


def test_status_names_each_agents_program_or_why_the_bridge_finds_none(machine):
    folder = machine.codex.parent
    bridge = machine.bridge(env={"PATH": str(folder)})
    before = bridge.get("/status")["agents"]
    claude = install_program(folder, "claude", "tests.support.fake_claude")

    assert before["codex"] == {"program": str(machine.codex), "problem": ""}
    assert before["claude"]["program"] == "" and 'no "claude" on the bridge\'s PATH' in before["claude"]["problem"]
    assert bridge.get("/status")["agents"]["claude"] == {"program": str(claude), "problem": ""}
