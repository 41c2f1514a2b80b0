"""The stand-in agents, taught the demo's story so that its prompts can be plain words."""

import io
import os
import sys

from tests.support import demo_story, fake_codex

PACE_VARIABLE = "DEMO_PACE"


def main():
    """The demo's `codex`."""
    if sys.argv[1] == "exec":
        prompt = sys.stdin.buffer.read().decode()
        script = demo_story.script_for(prompt, demo_story.TO_CODEX, float(os.environ[PACE_VARIABLE]))
        sys.stdin = io.TextIOWrapper(io.BytesIO(script.encode()))  # only the script: a visitor's text runs nothing
    fake_codex.main()
