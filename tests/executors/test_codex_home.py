"""Finding a thread's transcript among Codex's folders."""

import pytest

from hermes_codex.executors.codex.home import CodexHome

TIMED = "019b76da-a800-7000-8000-000000000000"  # made on 2026-01-01
UNTIMED, OTHER = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222"


def write(root, folder, stamp, thread):
    (root / folder).mkdir(parents=True, exist_ok=True)
    (path := root / folder / f"rollout-{stamp}T00-00-00-{thread}.jsonl").touch()
    return path


@pytest.mark.parametrize("thread", [TIMED, UNTIMED])
@pytest.mark.parametrize("folder", ["sessions/2026/01/01", "sessions/2025/06/30", "archived_sessions"])
def test_a_threads_latest_transcript_is_found_wherever_it_began(tmp_path, thread, folder):
    home = CodexHome(tmp_path)
    assert home.transcript(thread) is None
    write(tmp_path, "sessions/2027/03/04", "2027-03-04", OTHER)
    (tmp_path / "sessions" / ".DS_Store").touch()
    (tmp_path / "sessions/2027/03/04" / f"{thread}.bak").touch()
    assert home.transcript(thread) is None

    first = write(tmp_path, folder, "2025-06-30", thread)
    assert home.transcript(thread) == first
    after_a_revert = write(tmp_path, "sessions/2027/01/02", "2027-01-02", thread)
    assert home.transcript(thread) == after_a_revert
