import pytest

from tests.support import real_agents


@pytest.fixture(params=[real_agents.codex_path, real_agents.latest_codex_path], ids=["packaged", "latest"])
def codex(request, machine):
    """Each real Codex, with a fresh home on the scripted model."""
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        real_agents.make_codex_home(machine.home, url)
        machine.model_url = url
        yield request.param()


def pytest_collection_modifyitems(items):
    """The gate tries each test on the newest Codex, and leaves the older one for a release."""
    for item in items:
        chosen = item.callspec.params.values() if hasattr(item, "callspec") else ()
        if any(value is real_agents.codex_path or value == "packaged" for value in chosen):
            item.add_marker(pytest.mark.release)
