import pytest

from tests.support import real_agents


@pytest.fixture(params=[real_agents.codex_path, real_agents.latest_codex_path], ids=["packaged", "latest"])
def codex(request, machine):
    """Each real Codex, with a fresh home on the scripted model."""
    with real_agents.running_model(machine.root / "model.jsonl") as url:
        real_agents.make_codex_home(machine.home, url)
        machine.model_url = url
        yield request.param()
