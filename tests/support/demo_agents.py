"""The stand-in agents, taught the demo's story so that its prompts can be plain words."""

import os

from tests.support import demo_story, fake_codex

PACE_VARIABLE = "DEMO_PACE"


def main():
    """The demo's `codex`. It plays only the story's scripts, so a visitor's text runs nothing."""
    steps_in, pace = fake_codex.steps_in, float(os.environ.get(PACE_VARIABLE, 1))
    fake_codex.steps_in = lambda prompt: steps_in(demo_story.script_for(prompt, demo_story.TO_CODEX, pace))
    fake_codex.read_script = lambda name: ""  # the story has the repairs too
    fake_codex.main()
