"""What is read from a turn in Codex's transcript."""

import pytest

from hermes_codex.executors.codex.turn import RecordedTurn


@pytest.mark.parametrize(("output", "cut_off"), [(None, "sleep 60"), ("aborted by user", "sleep 60"), ("Done", "")])
def test_a_script_is_cut_off_also_if_codex_exited_before_it_recorded_that(output, cut_off):
    turn = RecordedTurn(0, lambda around: around)
    turn.take("custom_tool_call", {"call_id": "1", "input": 'await tools.exec_command({"cmd": "sleep 60"})'}, 1)
    if output:
        turn.take("custom_tool_call_output", {"call_id": "1", "output": output}, 2)

    assert turn.cut_off == cut_off
