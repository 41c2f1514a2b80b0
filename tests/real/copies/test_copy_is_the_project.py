"""What worked in the checkout works in a copy, and what a keep brings back works in the checkout."""

import json
import os
import subprocess
import sys
import venv

import pytest

from hermes_codex.changes.activity import RunActivity
from hermes_codex.copies.editable import variables_for
from tests.support.conversation import kinds, texts

SITE = f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
# As setuptools writes one for a project whose packages lie at its top.
FINDER = """
import sys
from importlib.util import spec_from_file_location
MAPPING = {{"shop": {!r}}}
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return spec_from_file_location(name, MAPPING[name] + "/__init__.py") if name in MAPPING else None
sys.meta_path.append(Finder)
"""


def measured(job, copy, *failures):
    (measurement := job.copies.measurement("job", copy.scratch)).begin()
    return copy.finish(RunActivity(failures=failures, is_alone=True), measurement)


@pytest.mark.parametrize("kind", ["path", "finder"])
def test_an_editable_install_outside_the_repository_imports_the_copys_code(repo, job, kind):
    repo.commit(**{"src/shop/__init__.py": "RATE = 1", "pyproject.toml": ""})
    venv.create((environment := repo.at("../environment")).root, symlinks=True)
    environment.write(f"{SITE}/shop.pth", f"{repo.root}/src\n" if kind == "path" else "import __editable___shop\n")
    environment.write(f"{SITE}/__editable___shop.py", FINDER.format(f"{repo.root}/src/shop"))
    environment.write("theirs/sitecustomize.py", "print('theirs')")
    copy, theirs = job.open(), {"PYTHONPATH": str(environment.root / "theirs")}
    copy.write("src/shop/__init__.py", "RATE = 2")
    command = [environment.root / "bin/python", "-Bc", "import shop; print(shop.RATE)"]

    assert subprocess.check_output(command, env=theirs) == b"theirs\n1\n"
    assert subprocess.check_output(command, env=variables_for(copy.root, theirs)) == b"theirs\n2\n"


def test_a_project_without_python_gets_no_variable(repo, job):
    assert variables_for(job.open().root, {}) == {}


def test_links_lead_where_they_did_and_are_no_change(repo, job):
    repo.write("../common/data", "shared")
    repo.write("../common/other", "other")
    targets = {"out": "../common/data", "sub/far": f"../../../{repo.root.parent.name}/common/data"}
    for path, target in (targets | {"in": repo.root / "b", ".env": "../common/data"}).items():
        (repo.root / path).symlink_to(target)
    repo.commit()
    repo.write("node_modules/pad/index.js", "")
    (repo.root / "node_modules/linked").symlink_to("../../common")
    copy = job.open()

    for path in (*targets, ".env", "node_modules/linked/data"):
        assert (copy.root / path).read_text() == "shared"
    assert (copy.root / "in").resolve() == copy.root / "b"
    assert copy.git("status", "--porcelain") == b"" and kinds(job.diff()) == {}
    assert len({job.copies.fingerprint("job", repo.root, isolated=one) for one in (True, False)}) == 1
    (repo.root / "out").unlink()
    (repo.root / "out").symlink_to("../common/other")
    assert (job.open().root / "out").read_text() == "other"
    copy.write("new", "x")
    assert kinds(job.keep()) == {"new": "added"} and os.readlink(repo.root / "sub/far") == targets["sub/far"]


def test_ignored_instructions_come_and_are_never_kept(repo, job):
    wanted = {"AGENTS.override.md", "sub/CLAUDE.local.md", ".claude/rules/style.md", ".agents/skills/a/SKILL.md"}
    wanted |= {"sub/_version.py"}
    repo.write(".git/info/exclude", "*.md\n.claude/\n.agents/\n_version.py\n")
    for path in (*wanted, "notes.md", ".claude/settings.local.json"):
        repo.write(path, "ignored")

    assert {path for path, text in texts(job.open()).items() if text == "ignored"} == wanted
    assert kinds(job.keep()) == {}


@pytest.mark.parametrize("verb", ["keep", "commit"])
def test_the_copys_own_path_stays_out_of_the_checkout(repo, job, verb):
    copy = job.open()
    copy.write("run.sh", f"cd '{copy.root}/sub'\n# It is in {copy.root}.\n")
    copy.write("paths.json", json.dumps([str(copy.root), copy.root.as_uri()]))
    for path in ("binary", "__pycache__/a.pyc"):
        copy.write(path, b"\0" + os.fsencode(copy.root))
    (copy.root / "sub/link").symlink_to(copy.root / "a")
    outcome = getattr(job, verb)()
    if verb == "commit":
        repo.git("checkout", "codex/job")

    assert texts(repo)["run.sh"] == f"cd '{repo.root}/sub'\n# It is in {repo.root}.\n"
    assert json.loads(texts(repo)["paths.json"]) == [str(repo.root), repo.root.as_uri()]
    assert os.readlink(repo.root / "sub/link") == "../a" and not {"binary", "__pycache__/a.pyc"} & texts(repo).keys()
    assert "paths.json, run.sh, sub/link." in " ".join(outcome.notes) and "replaced: binary." in " ".join(outcome.notes)
    assert verb == "commit" or job.copies.standing("job").unkept == ("binary",)


@pytest.mark.parametrize(
    ("output", "lacking"),
    [
        ("KeyError: 'DATABASE_URL'", (".env",)),
        ("No module named 'sub.local_settings'", ("sub/local_settings.py",)),
        ("No such file or directory: 'data/rows.csv'", ("data/",)),
        ("AssertionError: the data in process.env and node_modules/pad is wrong", ()),
    ],
)
def test_an_ignored_file_to_which_a_failure_points_is_named(repo, job, output, lacking):
    repo.write(".git/info/exclude", "data/\nlocal_settings.py\n")
    for path in (".env", "sub/local_settings.py", "data/rows.csv", "node_modules/pad/index.js"):
        repo.write(path, "DATABASE_URL=secret\r\n")

    assert measured(job, job.open(), output).lacking == lacking


def test_a_line_in_worktreeinclude_takes_effect_though_work_is_unkept(repo, job):
    repo.write(".env", "KEY=1")
    job.open().write("unkept", "x")
    job.open()
    repo.write(".worktreeinclude", ".env\n")

    assert texts(copy := job.open())[".env"] == "KEY=1" and measured(job, copy, "KEY").lacking == ()


PYPROJECT = '[project]\nversion = "1"\ndependencies = [\n  "six",\n]\n\n[dependency-groups]\ndev = ["pytest"]\n'


@pytest.mark.parametrize(
    ("path", "old", "new", "step"),
    [
        ("web/package.json", '"pad": "1"', '"pad": "2"', "`pnpm install` before"),
        ("web/package.json", '"test": "a"', '"test": "b"', ""),
        ("pyproject.toml", '"six",', '"six",\n  "rich",', "`pip install -e .` before"),
        ("api/pyproject.toml", '"pytest"', '"pytest", "ruff"', "`uv sync` in api before"),
        ("pyproject.toml", 'version = "1"', 'version = "2"', ""),
        ("requirements-dev.txt", "six", "rich", "`pip install -r requirements-dev.txt` before"),
    ],
)
def test_a_keep_says_what_to_run_if_the_dependencies_changed(repo, job, path, old, new, step):
    repo.write("web/package.json", '{"dependencies": {"pad": "1"}, "scripts": {"test": "a"}}')
    for name in ("pnpm-lock.yaml", "api/uv.lock", "requirements-dev.txt"):
        repo.write(name, "six")
    for name in ("pyproject.toml", "api/pyproject.toml"):
        repo.write(name, PYPROJECT)
    job.open().edit(path, old, new)

    said = " ".join(job.keep().notes)
    assert f"Run {step}" in said if step else not said


def test_a_keep_names_a_package_that_only_the_copy_has(repo, job):
    for path in ("pyvenv.cfg", ".gitignore", f"{SITE}/six-1.0.dist-info/METADATA"):
        repo.write(f".venv/{path}", "*")
    site = job.open().root / ".venv" / SITE
    os.rename(repo.root / f".venv/{SITE}/six-1.0.dist-info", repo.root / f".venv/{SITE}/six-2.0.dist-info")
    copy = job.open()
    assert os.listdir(site) == ["six-2.0.dist-info"] and not (site / "six-2.0.dist-info").is_symlink()
    copy.write(f".venv/{SITE}/rich-13.1.dist-info/METADATA", "")
    copy.write("a", "import rich")

    assert "`pip install rich==13.1`" in job.keep().notes[0]


def test_only_the_person_can_enter_what_is_stored(repo, job):
    with job.task():
        repo.write("b", "x")
    job.open().write("a", "x")
    job.keep()
    stored = [job.folder, *(one for depth in ("*", "*/*", "*/*/*") for one in job.folder.glob(f"{depth}/"))]

    assert len(stored) > 6 and [path for path in stored if path.is_dir() and path.stat().st_mode & 0o077] == []
