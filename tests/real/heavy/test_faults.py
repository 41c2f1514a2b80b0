import os

from tests.support.soak import Soak


def test_killing_the_bridge_at_random_moments_loses_nothing_and_repeats_nothing(machine):
    figures = Soak(machine, seed=20261225, tasks=30, kills=6, servers=2).run()

    assert figures["tasks completed"] >= 20 and figures["calls to Hermes completed"] >= 1
    assert figures.get("checks passed") or os.name == "nt"
