"""Each real project's usual test command counts the same in a shell, in place and in a private copy."""

import pytest

from tests.support import corpus
from tests.support.real_agents import keep_runs_out_of_the_machine, long_task, printed_in, to_its_end


@pytest.mark.parametrize("project", corpus.params())
def test_its_own_tests_count_the_same_everywhere(machine, codex, project):
    keep_runs_out_of_the_machine(machine)
    project.check_out(machine)
    bridge, script = machine.bridge("--codex", codex), to_its_end(project.command)
    tasks = [long_task(bridge, f"/isolate {where}\n{script}", "job") for where in ("on", "off")]
    expected = project.counts(printed := corpus.in_a_shell(machine, project.command))

    assert expected.get("passed", 0) > 20 and expected.keys() <= {"passed", "skipped"}, printed
    for task in tasks:
        assert project.counts(printed_in(task)) == expected, printed_in(task)
        assert not task["metadata"]["receipt"]["blocked"] and not task["metadata"]["receipt"]["files"]
