"""Puts back the comments that Hermes's commands drop from `config.yaml`: all before 0.22, and a few since."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from hermes_codex.base.errors import SetupError
from hermes_codex.setup.agents.hermes import Hermes
from hermes_codex.setup.changes import SetupChanges, read_text, replace_contents, to_bytes
from hermes_codex.setup.formats.yaml_comments import comments_in, with_comments


@contextlib.contextmanager
def keeping_comments(changes: SetupChanges, hermes: Hermes) -> Iterator[None]:
    """Put back the comments that Hermes's commands drop within the block, even if one of them fails."""
    earlier = read_text(hermes.config)
    try:
        yield
    finally:
        rewritten = read_text(hermes.config)
        if rewritten != earlier and comments_in(earlier) - comments_in(rewritten):
            _put_back(changes, hermes, rewritten, with_comments(rewritten, earlier))


def _put_back(changes: SetupChanges, hermes: Hermes, rewritten: str, commented: str) -> None:
    if _mean_the_same(hermes, rewritten, commented) and read_text(hermes.config) == rewritten:
        with changes.editing(hermes.config):
            replace_contents(hermes.config, to_bytes(commented))
        changes.confirm(f"your comments in {hermes.config}, which Hermes's commands had dropped.")
    else:
        copy = changes.back_up(hermes.config)
        changes.note(f"Hermes dropped comments from {hermes.config}, and we could not put them back. See {copy}.")


def _mean_the_same(hermes: Hermes, one: str, other: str) -> bool:
    try:
        return hermes.read_apart(one) == hermes.read_apart(other)
    except SetupError:
        return False
