"""Codex's log of its tool calls, and the refusals that only it shows."""

from hermes_codex.base.text import parse_time
from hermes_codex.core.confinement import InForce, Need
from hermes_codex.executors.codex.log import logged_calls, other_lines, timed_calls
from hermes_codex.executors.codex.refusals import blocked_in
from hermes_codex.executors.refusals import Surroundings
from tests.support.environment import FIXTURES

LOG = FIXTURES / "captures" / "codex" / "code-mode" / "refused.stderr.txt"


def test_each_call_is_read_with_its_output_and_codexs_own_lines_stay():
    calls = [(call.tool, call.output.splitlines()[-1][:20]) for call in logged_calls(LOG) if "async" not in call.tool]

    assert calls == [
        ("exec_command", "touch: cannot touch "),
        ("apply_patch", "patch rejected: writ"),
        ("exec_command", "approval policy is N"),
        ("exec_command", "exec_command failed:"),
    ]
    assert [" ERROR " in line for line in other_lines(LOG)] == [True] * 3


def test_npm_and_pip_put_offline_count_as_blocked_only_on_windows_without_the_network():
    def need(output, *, on_windows, network=False):
        around = Surroundings(InForce("workspace-write", network), on_windows=on_windows)
        return (blocked := blocked_in("install", output, 1, around)) and blocked.need

    for output in ("npm error code ENOTCACHED", "ERROR: Could not find a version (from versions: none)"):
        assert need(output, on_windows=True) is Need.NETWORK
        assert not need(output, on_windows=False) and not need(output, on_windows=True, network=True)


def test_each_call_is_timed_by_its_end_and_its_length():
    first, script = list(timed_calls(LOG))[:2]

    assert (first.tool, script.tool, first.goes_on) == ("exec_command", "exec", False)
    assert (first.end, round(first.end - first.start, 3)) == (parse_time("2026-12-31T13:55:13.852493Z"), 0.058)


def test_a_patch_through_a_link_is_blocked_and_a_login_shells_complaint_is_not(tmp_path):
    around = Surroundings(InForce("workspace-write"), str(tmp_path / "copy"), ("/home/me/.profile",))
    complaint = "bash: /home/me/.profile: Permission denied"

    assert blocked_in("an edit", "Failed to write file ../checkout/a", 1, around).need.value == "write"
    assert not blocked_in("an edit", "Failed to write file a", 1, around)
    assert not blocked_in("bash -lc make", complaint, 2, around) and blocked_in(". ~/.profile", complaint, 1, around)
