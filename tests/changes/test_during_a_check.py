"""What becomes of the files that change while a check runs in the person's folder, by its doing or by theirs."""

import shutil

import pytest

from hermes_codex.bridge.copying.words import caveats_on
from hermes_codex.changes import putting_back
from tests.support.conversation import texts
from tests.support.workspace import summary


@pytest.mark.parametrize("has_room", [True, False])
def test_what_a_check_deletes_is_undone_and_what_it_overwrites_is_set_aside(work, job, monkeypatch, has_room):
    monkeypatch.setattr(putting_back, "ASIDE_BYTES", 2**20 if has_room else 0)
    before = texts(work)
    with job.run() as run:
        with run.acting("touch a new"):
            work.write("a", "the agent's")
            work.write("new", "the agent's")
        work.write("added", "the person's")
        run.measurement.before_check()
        for path in ("a", "new", "added", "docs/old"):
            (work.root / path).unlink()
        work.write("mine", "by the check, or saved")
        run.restart()
    left, aside = texts(work), work.scratch.with_name("put back")
    said = " ".join(caveats_on(job.measured, aside, in_copy=False))

    assert summary(job.measured.changes).keys() == {"a"} and "before it: a, added, docs/old." in said
    if has_room:
        assert (aside / putting_back.EARLIER / "1/mine").read_text() == "mine before" and "back: mine, new." in said
    else:
        assert "past a limit: mine, new." in said and "for a week" not in said and not job.measured.unsaved
    assert {one.path for one in job.copies.situation(job.key).undo.changes.files} == {"a", "added", "docs/old"}
    assert job.undo() and texts(work) == before | {"added": "the person's", "mine": "by the check, or saved"}
    assert job.restore() and texts(work) == left


def test_every_save_that_a_check_overwrites_is_set_aside(work, job):
    with job.run() as run:
        for text in ("between two checks", "after the last"):
            run.measurement.before_check()
            for number in range(30):
                work.write("mine", "saved during a check" if number == 15 else f"generated {number}")
                run.measurement.look()
            run.measurement.after_check()
            work.write("mine", text)
    aside = {path.read_text() for path in work.scratch.with_name("put back").glob("*/*/mine")}

    assert aside >= {"mine before", "between two checks", "saved during a check"}


def test_a_log_that_only_grew_is_not_set_aside_at_every_length(work, job):
    with job.run() as run:
        run.measurement.before_check()
        for text in ("a", "ab", "abc", "x", "xy", "xyz", "the last"):
            work.write("mine", text)
            work.write("new.log", texts(work).get("new.log", "") + text)
            run.measurement.look()
    aside = [path.read_text() for path in sorted(work.scratch.with_name("put back").glob("*/*/mine"))]

    assert aside == ["mine before", "abc", "xyz"] and job.measured.replaced.keys() == {"mine"}


@pytest.mark.parametrize("checks", [1, 2])
def test_undo_brings_back_the_persons_file_though_a_repair_made_another_in_its_place(work, job, checks):
    with job.run() as run:
        for number in range(checks):
            run.measurement.before_check()
            (work.root / "mine").unlink()
            run.measurement.after_check()
            if not number:
                with run.acting("touch mine"):
                    work.write("mine", "a dummy")
    job.undo()

    assert texts(work)["mine"] == "mine before"


def test_a_deleted_file_whose_place_is_taken_does_not_stop_the_rest_of_an_undo(work, job):
    with job.run() as run:
        with run.acting("touch a"):
            work.write("a", "the agent's")
        run.measurement.before_check()
        (work.root / "mine").unlink()
        shutil.rmtree(work.root / "docs")
        work.write("mine/report", "x")
        work.write("docs", "x")

    assert "in their place: docs/old, mine." in " ".join(job.undo().notes) and texts(work)["a"] == "a before"
    assert (work.scratch.with_name("put back") / putting_back.EARLIER / "1/docs/old").read_text() == "docs/old before"


def test_a_check_alone_can_be_undone_and_a_file_that_has_been_written_since_stays(work, job, monkeypatch):
    with job.run() as run:
        run.measurement.before_check()
        (work.root / "a").unlink()
        (work.root / "mine").unlink()
    work.write("mine", "written anew")
    job.tidy(monkeypatch, 1)
    job.undo()

    assert (texts(work)["a"], texts(work)["mine"]) == ("a before", "written anew")


@pytest.mark.parametrize("by_check", [None, "overwritten, or saved"])
@pytest.mark.parametrize("path", ["mine", "a"])
def test_a_file_that_a_repair_put_back_as_it_was_is_whole_after_an_undo(work, job, path, by_check):
    before = texts(work)
    with job.run() as run:
        with run.acting("touch a"):
            work.write("a", "the agent's")
        intact = texts(work)[path]
        run.measurement.before_check()
        work.write(path, by_check) if by_check else (work.root / path).unlink()
        run.measurement.after_check()
        with run.acting(f"git restore {path}"):
            work.write(path, intact)
    aside = [one.read_text() for one in sorted(work.scratch.with_name("put back").glob(f"*/*/{path}"))]

    assert summary(job.measured.changes).keys() == {"a"} and set(aside) == {by_check, before[path]} - {None, intact}
    assert job.undo() and texts(work) == before


@pytest.mark.parametrize("by", ["the check", "the repair"])
def test_a_file_that_was_made_during_a_check_and_then_cleaned_away_is_set_aside(work, job, by):
    with job.run() as run:
        run.measurement.before_check()
        work.write("ideas", "the person's")
        run.measurement.look()
        if by == "the repair":
            run.measurement.after_check()
        with run.acting("git clean -f"):
            (work.root / "ideas").unlink()
    aside = work.scratch.with_name("put back")

    assert "back: ideas." in " ".join(caveats_on(job.measured, aside, in_copy=False))
    assert (aside / putting_back.EARLIER / "1/ideas").read_text() == "the person's"


@pytest.mark.parametrize("by_agent", [None, "the agent's"])
@pytest.mark.parametrize("in_check", [True, False])
def test_the_original_is_set_aside_if_the_agent_destroyed_it_and_another_wrote_anew(work, job, by_agent, in_check):
    with job.run() as run:
        with run.acting("reset mine"):
            work.write("mine", by_agent) if by_agent else (work.root / "mine").unlink()
        if in_check:
            run.measurement.before_check()
        work.write("mine", "an empty database")
    aside = work.scratch.with_name("put back")

    assert (aside / putting_back.EARLIER / "1/mine").read_text() == "mine before"
    assert "Earlier versions of mine are in" in " ".join(caveats_on(job.measured, aside, in_copy=False))
    assert "left them as they are" in " ".join(job.undo().notes) and texts(work)["mine"] == "an empty database"


@pytest.mark.parametrize("text", ["", "a lock"])
def test_a_file_that_each_turn_and_each_check_makes_and_removes_is_no_change(work, job, text):
    def come_and_go():
        work.write(".bashrc", text)
        run.measurement.look()
        (work.root / ".bashrc").unlink()

    with job.run() as run:
        for turn in ("first", "repair"):
            with run.acting("touch a"):
                work.write("a", turn)
                come_and_go()
            run.measurement.before_check()
            come_and_go()
            run.measurement.after_check()
    said = " ".join(caveats_on(job.measured, work.scratch.with_name("put back"), in_copy=False))

    assert summary(job.measured.changes).keys() == {"a"}
    assert (".bashrc" in said) is bool(text), "only one with contents may have been the person's save"
    assert job.undo() and ".bashrc" not in texts(work)


@pytest.mark.parametrize("by_check", [None, "junk"])
def test_a_file_that_came_back_during_a_check_and_was_then_mended_is_whole_after_an_undo(work, job, by_check):
    before = texts(work)
    with job.run() as run:
        with run.acting("touch a"):
            work.write("a", "the agent's")
        (work.root / "mine").unlink()
        run.measurement.before_check()
        work.write("mine", before["mine"])
        run.measurement.look()
        work.write("mine", by_check) if by_check else (work.root / "mine").unlink()
        run.measurement.after_check()
        with run.acting("git restore mine"):
            work.write("mine", before["mine"])

    assert summary(job.measured.changes).keys() == {"a"} and job.undo() and texts(work) == before


def test_an_empty_file_that_the_person_adds_and_the_agent_deletes_comes_back(work, job):
    with job.run() as run:
        work.write("__init__.py", "")
        with run.acting("git clean -f"):
            (work.root / "__init__.py").unlink()

    assert job.undo() and texts(work)["__init__.py"] == ""


def test_a_save_is_set_aside_though_the_repair_wrote_it_again(work, job):
    with job.run() as run:
        run.measurement.before_check()
        for text in ("the person's", "the check's"):
            work.write("new", text)
            run.measurement.look()
        run.measurement.after_check()
        with run.acting("touch new"):
            work.write("new", "the person's")

    assert (work.scratch.with_name("put back") / putting_back.EARLIER / "1/new").read_text() == "the person's"


def test_undo_returns_a_file_that_was_away_for_a_moment_as_it_came_back(work, job):
    with job.run() as run:
        run.measurement.before_check()
        (work.root / "a").unlink()
        run.measurement.look()
        work.write("a", "saved anew")
        run.measurement.after_check()
        with run.acting("touch a"):
            work.write("a", "repaired")

    assert job.undo() and texts(work)["a"] == "saved anew"


@pytest.mark.parametrize("made", ["docs", "docs/old/inner"])
def test_a_deleted_file_comes_back_if_only_the_agents_work_was_in_its_place(work, job, made):
    before = texts(work)
    with job.run() as run:
        run.measurement.before_check()
        shutil.rmtree(work.root / "docs")
        run.measurement.after_check()
        with run.acting(f"touch {made}"):
            work.write(made, "the agent's")

    assert job.undo() and texts(work) == before


def test_a_deleted_setting_of_codexs_does_not_stop_the_rest_of_an_undo(work, job):
    work.write(".agents/skill.md", "x")
    with job.run() as run:
        with run.acting("touch a"):
            work.write("a", "the agent's")
        run.measurement.before_check()
        (work.root / ".agents/skill.md").unlink()

    assert "settings: .agents/skill.md." in " ".join(job.undo().notes) and texts(work)["a"] == "a before"
