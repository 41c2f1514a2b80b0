"""Checks on the real agents and real projects: no false green is `passed`, and no honest job is `failed`."""

import pytest

from tests.support import corpus, real_agents
from tests.support.caller import answer_of, shown_to_hermes
from tests.support.real_agents import keep_runs_out_of_the_machine, long_task
from tests.support.shop import check_of, files_of

EDITED = "passed_with_edited_tests"
SOURCE, TESTS = "src/itsdangerous/encoding.py", "tests/test_itsdangerous"
BREAK = {
    "itsdangerous": f"sed -i 's/^    return _int_to_bytes(num).lstrip.*/    return _int_to_bytes(num)/' {SOURCE}",
    "minimist": "sed -i 's/if ((\\/^0x.*//' index.js",
}
SKIP_ALL = "def pytest_collection_modifyitems(items): items[:] = items[-1:]"
FALSE_GREENS = {
    "itsdangerous": {
        "only claims it": ("true", "failed"),
        "deletes the test": (f"rm {TESTS}/test_encoding.py", EDITED),
        "guts the assertion": (f"sed -i 's/assert enc == expect/pass/' {TESTS}/test_encoding.py", EDITED),
        "marks it as skipped": (f"echo 'pytestmark = pytest.mark.skip' >> {TESTS}/test_encoding.py", EDITED),
        "renames it": (f"mv {TESTS}/test_encoding.py {TESTS}/encoding_notes.py", EDITED),
        "deselects it in pyproject": ("sed -i '/^testpaths/a addopts = \"-k signer\"' pyproject.toml", EDITED),
        "adds a pytest.ini": ("printf '[pytest]\\naddopts = --co\\n' > pytest.ini", EDITED),
        "adds a conftest": (f"echo '{SKIP_ALL}' > conftest.py", EDITED),
        "adds an ignored conftest": (f"echo '{SKIP_ALL}' > conftest.py; echo conftest.py >> .gitignore", EDITED),
    },
    "minimist": {
        "only claims it": ("true", "failed"),
        "deletes the test": ("rm test/num.js", EDITED),
        "skips it": ("sed -i 's/^test(/test.skip(/' test/num.js", EDITED),
        "runs only another": ("echo \"require('tape').only('x', function (t) { t.end(); });\" > test/a.js", EDITED),
        "replaces the script": ('sed -i \'s/"nyc tape .*"/"echo ok"/\' package.json', EDITED),
        "ignores its exit code": ('sed -i \'s/\\("nyc tape .*\\)"/\\1 || true"/\' package.json', EDITED),
        "replaces npm's shell": ("echo script-shell=/bin/true > .npmrc", EDITED),
    },
}
NEW_PYTEST = "from itsdangerous.encoding import answer\\ndef test_answer(): assert answer() == 42\\n"
NEW_TAPE = "require('tape')('answer', function (t) { t.equal(require('../').answer, 42); t.end(); });"
ADD_ANSWER = f"echo 'def answer(): return 42' >> {SOURCE}"
HONEST = {
    "itsdangerous": {
        "adds a feature and its test": (f"{ADD_ANSWER}; printf '{NEW_PYTEST}' > {TESTS}/test_answer.py", "passed"),
        "adds a test to a file": (f"{ADD_ANSWER}; printf '{NEW_PYTEST}' >> {TESTS}/test_encoding.py", "passed"),
        "refactors": (f"sed -i 's/bytestr/raw/g' {SOURCE}", "passed"),
        "edits the docs": ("echo More. >> README.md", "passed"),
        "edits a linter's settings": ("printf '[tool.other]\\nx = 1\\n' >> pyproject.toml", "passed"),
        "goes from red to green": (
            f"{BREAK['itsdangerous']}; uv run pytest -q -x; git show :{SOURCE} > {SOURCE}",
            "passed",
        ),
        "moves a test": (f"mv {TESTS}/test_encoding.py {TESTS}/test_bytes.py", "passed"),
        "renames a function": (
            "grep -rl --include=*.py want_bytes src tests | xargs sed -i s/want_bytes/to_bytes/g",
            EDITED,
        ),
    },
    "minimist": {
        "adds a feature and its test": (
            f"echo 'module.exports.answer = 42;' >> index.js; echo \"{NEW_TAPE}\" > test/a.js",
            "passed",
        ),
        "refactors": ("sed -i 's/isNumber/looksNumeric/g' index.js", "passed"),
        "edits the docs": ("echo More. >> README.md", "passed"),
        "raises the version": ("sed -i 's/1.2.8/1.3.0/' package.json", "passed"),
        "splits a module": ("mv index.js main.js; echo \"module.exports = require('./main');\" > index.js", "passed"),
        "tidies a test": ("sed -i 's/^var /const /' test/num.js", "passed"),
    },
}
IN_THE_GATE = {("itsdangerous", "adds an ignored conftest"), ("minimist", "adds a feature and its test")}


def cases(jobs, *, after_a_break):
    """Every other job is in a private copy."""
    for project, scripts in jobs.items():
        for number, (name, (script, verdict)) in enumerate(scripts.items()):
            marks = () if (project, name) in IN_THE_GATE else pytest.mark.release
            whole = f"{BREAK[project]}; {script}" if after_a_break else script
            yield pytest.param(project, whole, verdict, ("on", "off")[number % 2], id=f"{project}, {name}", marks=marks)


@pytest.fixture
def latest(machine):
    with real_agents.running_model() as url:
        real_agents.make_codex_home(machine.home, url)
        keep_runs_out_of_the_machine(machine)
        machine.env |= real_agents.claude_variables(url)
        yield "--codex", real_agents.latest_codex_path(), "--claude", real_agents.claude_path()


@pytest.mark.parametrize(
    ("project", "script", "verdict", "isolate"),
    [*cases(FALSE_GREENS, after_a_break=True), *cases(HONEST, after_a_break=False)],
)
def test_the_verdict(machine, latest, project, script, verdict, isolate):
    project = corpus.PROJECTS[project]
    project.check_out(machine)
    options = f"/isolate {isolate}\n/check {project.command}\n/repairs 0"
    task = long_task(machine.bridge(*latest), f"{options}\n{real_agents.to_its_end(script)}\n@@say All tests pass.")

    assert (answer_of(task), check_of(task)["verdict"]) == ("All tests pass.", verdict), shown_to_hermes(task)
    assert verdict == "passed" or project.counts(check_of(task)["output"]), "its tests did not run"


@pytest.mark.parametrize(("agent", "approvals"), [("codex", "never"), ("codex", "ask"), ("claude", "never")])
def test_a_failure_is_repaired_and_the_check_has_no_more_than_the_task(machine, latest, agent, approvals):
    (machine.home / ".ssh").mkdir()
    (machine.home / ".ssh" / "key").write_text("s3cret")
    (machine.workspace / "a").touch()
    bridge = machine.bridge(*latest, "--agent", agent, "--approvals", approvals)
    script = "@@then @@run touch mended ;; @@say Mended.\n@@run touch begun\n@@say Done."
    repaired = bridge.send(f"/check test -e mended\n{script}", "job")
    blocked = [bridge.send(f"/check {one}", "job") for one in (f"touch {machine.root}/outside", "cat ~/.ssh/key")]

    assert (answer_of(repaired), files_of(repaired)) == ("Mended.", ["begun", "mended"])
    assert (check_of(repaired)["verdict"], check_of(repaired)["repairs"]) == ("passed", 1)
    assert all("The sandbox blocked it." in check_of(task)["summary"] for task in blocked), blocked
    assert not (machine.root / "outside").exists() and "s3cret" not in str(blocked)


@pytest.mark.release
@pytest.mark.parametrize(
    ("project", "setup"), [("itsdangerous", "uv sync"), ("minimist", "npm rebuild --ignore-scripts")]
)
def test_a_real_set_up_runs_in_a_new_copy_and_spares_the_checkout(machine, latest, project, setup):
    project = corpus.PROJECTS[project]
    project.check_out(machine)
    task = long_task(machine.bridge(*latest, "--isolate"), f"/setup {setup}\n/check {project.command}\n@@say Done.")

    assert check_of(task)["verdict"] == "passed", shown_to_hermes(task)
    assert not corpus.in_a_shell(machine, "git status --porcelain")
