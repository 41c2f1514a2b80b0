"""The permission profile of a run in a private copy."""

import pytest

from hermes_codex.core.options import Options
from hermes_codex.executors.base import InCopy, Turn
from hermes_codex.executors.codex.config import UserConfig
from hermes_codex.executors.codex.profile import profile_for
from hermes_codex.executors.codex.sandbox import Sandbox, with_trust


@pytest.fixture
def copy(tmp_path):
    root, checkout = tmp_path.resolve() / "state-work/own/shop", tmp_path.resolve() / "shop"
    for folder in (root, checkout):
        folder.mkdir(parents=True)
    return InCopy(root, checkout, checkout)


def entries(copy, sandbox="workspace-write", settings=None):
    options, state = Options(str(copy.root), sandbox), copy.checkout.with_name("state")
    files = profile_for(Turn(options, state, hidden=(state,), in_copy=copy), settings or {})["filesystem"]
    return {name: access if isinstance(access, str) else access["."] for name, access in files.items()}


def test_the_checkout_is_read_only_and_the_state_is_hidden_whole(copy):
    expected = {str(copy.checkout): "read", str(copy.checkout.with_name("state")): "deny"}

    assert entries(copy) == entries(copy, "read-only") == expected
    assert entries(copy, "danger-full-access")[str(copy.root)] == "write"


def test_what_the_users_profile_says_of_the_checkout_holds_in_the_copy_and_opens_no_way_back(copy):
    files = {str(copy.checkout / "keys"): "deny", str(copy.checkout / "out"): "write"}
    found = entries(copy, settings={"default_permissions": "mine", "permissions": {"mine": {"filesystem": files}}})

    assert [found[str(top / name)] for top in (copy.root, copy.checkout) for name in ("keys", "out")] == [
        "deny",
        "write",
        "deny",
        "read",
    ]
    assert str(copy.checkout) not in found  # this profile reads nothing that it does not name


def test_a_copy_is_trusted_only_if_its_checkout_is(copy):
    trusting = UserConfig({"projects": {str(copy.checkout): {"trust_level": "trusted"}}})

    assert with_trust(Sandbox(), UserConfig(), copy) == Sandbox()
    assert with_trust(Sandbox(), trusting, copy).overrides == (
        f"projects={{'{copy.root}'={{'trust_level'='trusted'}}}}",
    )
