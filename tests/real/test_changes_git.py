"""Measuring changes in a repository, with real git."""

import os
import random
import shutil
import subprocess
import sys
import time

import pytest

from hermes_codex.changes import limits
from hermes_codex.changes.model import Changes, FileChange
from tests.support.environment import cleared
from tests.support.workspace import Workspace, assert_matches, summary

posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX links, modes, FIFOs or shell scripts")
NOTHING = Changes("git", [], 0)
TEN = "".join(f"line {number}\n" for number in range(10))


class Checkout(Workspace):
    def git(self, *arguments, check=True, feed=None):
        settings = ("user.name=Test", "user.email=test@example.com", "protocol.file.allow=always", "gc.auto=0")
        command = ["git", *(word for setting in settings for word in ("-c", setting)), *arguments]
        environment = cleared(os.environ["HOME"], GIT_CONFIG_NOSYSTEM=1)
        done = subprocess.run(command, cwd=self.root, env=environment, input=feed, capture_output=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout

    def commit(self, **files):
        for path, content in files.items():
            self.write(path, content)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-mWork")
        self.settle()

    def settle(self):
        """Age the files, since git treats those as new as its index differently."""
        for name, (kind, _) in self.contents().items():
            if kind != "link":
                os.utime(self.root / name, (time.time() - 60,) * 2)
        self.git("status")

    def at(self, path):
        return Checkout(os.path.normpath(self.root / path), self.scratch)


@pytest.fixture
def repo(tmp_path, monkeypatch):
    assert shutil.which("git"), "these tests need git on PATH"
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    checkout = Checkout(tmp_path / "my 仓库", tmp_path / "scratch")
    checkout.git("init", "-b", "main")
    return checkout


def fingerprint(folder):
    return {
        path: (path.stat().st_mtime_ns, path.is_file() and path.read_bytes()) for path in [folder, *folder.rglob("*")]
    }


def test_only_the_runs_edits_are_shown(repo):
    repo.commit(clean=TEN, dirty=TEN, left=TEN, reverted=TEN, restored="x\n")
    for name in ("dirty", "left", "reverted", "untracked"):
        repo.write(name, TEN + "mine\n")
    (repo.root / "restored").unlink()
    repo.begin()
    assert repo.end() == NOTHING
    repo.write("clean", TEN.replace("line 3", "three"))
    repo.write("dirty", TEN + "mine\nagent\n")
    repo.git("checkout", "reverted", "restored")
    changes = repo.end()
    assert summary(changes) == {
        "clean": ("changed", 1, 1),
        "dirty": ("changed", 1, 0),
        "restored": ("added", 1, 0),
        "reverted": ("changed", 0, 1),
    }
    assert " mine\n+agent\n" in changes.diff
    assert repo.end() == changes


def test_commits_staging_and_stashes_neither_hide_nor_invent(repo):
    repo.commit(a=TEN, b=TEN)
    repo.write("a", TEN + "mine\n")
    repo.write("loose", "x\n")
    repo.begin()
    for command in ("stash -u", "stash pop", "checkout -b other", "add -A", "commit -mMine", "gc --prune=now"):
        repo.git(*command.split())
    assert repo.end() == NOTHING
    repo.commit(b=TEN + "agent\n")
    assert summary(repo.end()) == {"b": ("changed", 1, 0)}
    repo.git("checkout", "main")
    assert summary(repo.end()) == {"a": ("changed", 0, 1), "loose": ("deleted", 0, 1)}


def test_renames_and_binary_files(repo):
    repo.commit(old=TEN, picture=b"\0one")
    repo.begin()
    (repo.root / "old").unlink()
    repo.write("新 目录/名 字", TEN + "more\n")
    repo.write("picture", b"\0two")
    changes = repo.end()
    assert changes.files == [
        FileChange("picture", "changed", None, None, binary=True),
        FileChange("新 目录/名 字", "renamed", 1, 0, old_path="old"),
    ]
    assert "rename to 新 目录/名 字\n" in changes.diff


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_awkward_names_are_reported_and_their_diff_applies(repo):
    names = ["a\nb", os.fsdecode(b"caf\xe9"), ":(top)x", "*", "  size: 9\tq\n", "--help"]
    repo.commit(**dict.fromkeys(names, "one\n"))
    before = repo.contents()
    repo.begin()
    for name in names:
        repo.write(name, "one\ntwo\n")
    changes = repo.end(*names)
    assert summary(changes) == dict.fromkeys([names[0], "caf\\xe9", *names[2:]], ("changed", 1, 0))
    repo.git("apply", "-R", feed=changes.diff.encode())
    assert repo.contents() == before


@pytest.mark.parametrize("staged", [[], ["a"], ["-N", "a"]])
def test_a_repository_with_no_commit(repo, staged):
    repo.write("a", "one\n")
    repo.git("add", *staged)
    repo.begin()
    repo.commit(a="one\ntwo\n", b="new\n")
    assert summary(repo.end()) == {"a": ("changed", 1, 0), "b": ("added", 1, 0)}


def test_a_subfolder_reports_itself_alone(repo):
    repo.commit(**{"top": "x\n", "sub [1]/a": "x\n", ".gitignore": "*.log\n"})
    inner = repo.at("sub [1]")
    for name in (".git", ".codex", ".agents", ".aws"):
        (inner.root / name).mkdir()
    inner.begin()
    for name in ("top", "new", "sub [1]/a", "sub [1]/b", "sub [1]/c.log"):
        repo.write(name, "x\ny\n")
    changes = inner.end()
    assert (changes.method, summary(changes)) == ("git", {"a": ("changed", 1, 0), "b": ("added", 2, 0)})
    assert changes.diff.startswith("diff --git a/a b/a\n")


def test_an_untracked_subfolder_with_codexs_leftovers(repo):
    inner = repo.at("fresh")
    inner.begin()
    (inner.root / ".git").mkdir()
    inner.write("a", "x\n")
    changes = inner.end()
    assert (summary(changes), changes.unchecked) == ({"a": ("added", 1, 0)}, "")


@pytest.mark.parametrize("path", ["fresh", "fresh/deeper"])
def test_a_subfolder_that_becomes_a_repository_is_measured_or_named(repo, path):
    inner = repo.at(path)
    inner.begin()
    repo.at("fresh").git("init")
    inner.commit(a="x\n")
    changes = inner.end()
    assert summary(changes) == {"a": ("added", 1, 0)} or "nested repositories" in changes.unchecked


@pytest.mark.parametrize("rule", ["out/", "out/*", "*"])
def test_an_ignored_workspace_is_listed(repo, rule):
    repo.write(".gitignore", rule)
    inner = repo.at("out")
    inner.begin()
    inner.write("a", "x\n")
    assert inner.end() == Changes("listing", [FileChange("a", "added", 1, 0)], 1)


def linked(repo):
    repo.git("worktree", "add", "../linked")
    return repo.at("../linked")


def configured(*commands):
    def prepare(repo):
        for command in commands:
            repo.git(*command.split())
        return repo

    return prepare


def sha256(repo):
    other = repo.at("../sha256")
    other.git("init", "--object-format=sha256")
    other.commit(a=TEN, b=TEN)
    return other


LAYOUTS = {
    "plain": configured(),
    "packed": configured("gc"),
    "linked": linked,
    "sha256": sha256,
    "split index": configured("config core.splitIndex true", "update-index --split-index"),
    "index 4": configured("config feature.manyFiles true", "update-index --index-version 4"),
    "assume unchanged": configured("update-index --assume-unchanged a"),
    "skip worktree": configured("update-index --skip-worktree a"),
    "sparse": configured("sparse-checkout set --cone --no-sparse-index none"),
    "sparse index": configured("sparse-checkout set --cone --sparse-index none"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_is_measured_and_left_untouched(repo, layout):
    repo.commit(**{"a": TEN, "b": TEN, "far/c": "c\n"})
    work = LAYOUTS[layout](repo)
    work.settle()
    git_dir = (work if layout == "sha256" else repo).root / ".git"
    for path in git_dir.rglob("*"):
        if path.name != "index":
            os.utime(path, (1e9, 1e9))
    was = fingerprint(git_dir)
    work.begin()
    work.write("a", TEN + "x\n")
    work.write("copy", TEN)
    changes = work.end("a", "b")
    assert summary(changes) == {"a": ("changed", 1, 0), "copy": ("added", 10, 0)}
    assert (changes.method, changes.unchecked) == ("listing" if layout == "sparse index" else "git", "")
    assert fingerprint(git_dir) == was


def test_resolving_a_merge_conflict(repo):
    repo.commit(a="base\n")
    repo.git("checkout", "-b", "other")
    repo.commit(a="theirs\n")
    repo.git("checkout", "main")
    repo.commit(a="ours\n")
    repo.git("merge", "other", check=False)
    repo.begin()
    assert repo.end() == NOTHING
    repo.commit(a="ours\ntheirs\n")
    assert summary(repo.end()) == {"a": ("changed", 0, 3)}


@pytest.mark.parametrize("through", ["config", "attributes"])
def test_crlf_checkouts_show_only_the_edited_lines(repo, through):
    if through == "config":
        repo.git("config", "core.autocrlf", "true")
    else:
        repo.write(".gitattributes", "* text eol=crlf\n")
    crlf = TEN.replace("\n", "\r\n")
    repo.commit(edited=crlf, touched=crlf, converted=crlf, unix=TEN)
    repo.begin()
    repo.write("edited", crlf + "x\r\n")
    repo.write("touched", crlf)
    repo.write("converted", TEN)
    repo.write("unix", TEN + "x\n")
    one_line = ("changed", 1, 0)
    assert summary(repo.end()) == {"edited": one_line, "unix": one_line, "converted": ("changed", 10, 10)}


def test_a_file_that_checkout_rewrites_gets_no_false_line_counts(repo):
    repo.commit(**{".gitattributes": "a working-tree-encoding=UTF-16LE\n", "a": "one\n".encode("utf-16-le")})
    repo.begin()
    repo.write("a", "one\ntwo\n".encode("utf-16-le"))
    changes = repo.end()
    assert (summary(changes), changes.diff) == ({"a": ("changed", None, None)}, "[changed, not shown: a]\n")


def test_ignored_files_are_left_out_unless_the_agent_patched_them(repo, tmp_path):
    repo.commit(**{".gitignore": ".env\n"})
    repo.write(".git/info/exclude", "*.log\n")
    repo.write(tmp_path / "home/.config/git/ignore", "\ufeff*.swp\r\n")
    repo.write(".env", "one\n")
    repo.begin()
    for name in (".env", "a.log", "a.swp"):
        repo.write(name, "two\n")
    assert repo.end("made and removed") == NOTHING
    changes = repo.end(".env")
    assert summary(changes) == {".env": ("changed", None, None)}
    assert changes.unchecked == "earlier contents of git-ignored files (.env)"


@pytest.mark.parametrize("folder", [".", "sub"])
def test_editing_the_ignore_rules_neither_invents_nor_hides_known_files(repo, folder):
    work = repo.at(folder)
    work.commit(**{".gitignore": "build/\n"})
    work.write("build/old", "secret\n")
    work.write("notes", "x\n")
    work.begin()
    work.write(".gitignore", "notes\n")
    work.write("notes", "x\ny\n")
    work.write("new", "x\n")
    changes = work.end()
    assert summary(changes) == {".gitignore": ("changed", 1, 1), "notes": ("changed", 1, 0), "new": ("added", 1, 0)}
    assert changes.unchecked == "earlier contents of git-ignored files (build/old)"


def test_submodules_and_nested_repositories_are_named(repo):
    for name in ("../library", "nested"):
        repo.at(name).git("init")
        repo.at(name).commit(a="x\n")
    for name in ("module", "unused"):
        repo.git("submodule", "add", str(repo.at("../library").root), name)
    repo.git("commit", "-mModules")
    repo.git("submodule", "deinit", "unused")
    repo.begin()
    repo.write("module/a", "y\n")
    (repo.root / "nested/.git").rename(repo.root / "../removed")
    assert repo.end() == Changes("git", [], 0, unchecked="submodules and nested repositories (module, nested)")
    assert summary(repo.end("module/a", "unused/x")) == {"module/a": ("changed", None, None)}


def test_a_repository_that_replaces_a_file_is_named(repo):
    repo.commit(a="x\n")
    repo.begin()
    (repo.root / "a").unlink()
    repo.at("a").git("init")
    repo.at("a").commit(b="x\n")
    changes = repo.end()
    assert (summary(changes), changes.unchecked) == ({"a": ("deleted", 0, 1)}, "submodules and nested repositories (a)")


@pytest.mark.skipif(os.name == "nt" or os.geteuid() == 0, reason="needs a user whom POSIX modes can lock out")
@pytest.mark.parametrize("folder", [".", "sub"])
def test_an_unreadable_folder_is_named_and_nothing_in_it_is_invented(repo, folder):
    work = repo.at(folder)
    work.commit(**{"locked/tracked": "x\n"})
    work.write("locked/untracked", "x\n")
    unreadable = Changes("git", [], 0, unchecked="unreadable files and folders (locked)")
    for locked_before in (True, False):
        (work.root / "locked").chmod(0 if locked_before else 0o700)
        work.begin()
        (work.root / "locked").chmod(0o700 if locked_before else 0)
        changes = work.end()
        (work.root / "locked").chmod(0o700)
        assert changes == unreadable


def test_a_huge_untracked_file_is_never_copied(repo):
    with open(repo.root / "huge", "wb") as file:
        file.truncate(200 * limits.MB)
    repo.begin()
    assert sum(path.stat().st_size for path in repo.scratch.rglob("*") if path.is_file()) < 10_000
    assert repo.end() == NOTHING
    with open(repo.root / "huge", "ab") as file:
        file.write(b"x")
    assert summary(repo.end()) == {"huge": ("changed", None, None)}


def test_a_large_tracked_file_is_compared_by_its_digest(repo):
    content = b"x" * (limits.IN_GIT.file_bytes + 1)
    repo.commit(touched=content, moved=content + b"y")
    repo.begin()
    repo.write("touched", content)
    (repo.root / "moved").rename(repo.root / "there")
    assert repo.end().files == [FileChange("there", "renamed", 0, 0, old_path="moved")]


def test_a_long_diff_is_cut_and_the_counts_are_whole(repo):
    repo.commit(**{f"file{number}": "x\n" for number in range(40)})
    repo.begin()
    for number in range(40):
        repo.write(f"file{number}", "x\n" + "汉字汉字汉字\n" * 3000)
    changes = repo.end()
    assert list(summary(changes).values()) == [("changed", 3000, 0)] * 40
    assert 999_000 < len(changes.diff.encode()) <= 1_000_000
    assert changes.diff.endswith("汉字\n[cut here: the diff is longer than 1 MB]\n")


def test_deleting_the_repository_loses_only_line_counts(repo):
    repo.commit(a=TEN, b=TEN)
    repo.begin()
    (repo.root / ".git").rename(repo.root / "../removed")
    repo.write("a", "x\n")
    assert summary(repo.end()) == {"a": ("changed", None, None)}


@pytest.mark.parametrize("name", ["index", "config"])
def test_a_broken_repository_is_listed(repo, name):
    repo.write(f".git/{name}", "[broken" * 20)
    repo.begin()
    repo.write("a", "x\n")
    assert repo.end() == Changes("listing", [FileChange("a", "added", 1, 0)], 1)


@pytest.mark.parametrize("loss", ["index", "zeroed index", "git"])
def test_losing_the_record_or_git_is_reported(repo, loss, monkeypatch):
    repo.commit(a="x\n")
    repo.begin()
    index = repo.scratch / "git" / "index"
    if loss == "git":
        monkeypatch.setenv("PATH", "")
    elif loss == "index":
        index.unlink()
    else:
        index.write_bytes(bytes(index.stat().st_size))
    changes = repo.end()
    assert (changes.method, changes.files) == ("none", [])
    assert changes.unchecked.startswith("the whole workspace (")


@posix_only
def test_fifos_are_not_opened_and_a_stuck_git_is_ended(repo, monkeypatch):
    repo.commit(a="x\n")
    os.mkfifo(repo.root / "pipe")
    repo.begin()
    (repo.root / "a").unlink()
    os.mkfifo(repo.root / "a")
    assert summary(repo.end()) == {"a": ("deleted", 0, 1)}
    os.mkfifo(repo.root / ".gitignore")
    monkeypatch.setattr(limits, "STEP_SECONDS", 0.3)
    assert repo.end().unchecked == "the whole workspace (git took too long)"


@posix_only
@pytest.mark.parametrize("when", ["before", "during"])
def test_nothing_configured_in_the_workspace_runs(repo, tmp_path, monkeypatch, when):
    marker, program = tmp_path / "ran", tmp_path / "program"
    program.write_text(f"#!/bin/sh\necho \"$@\" >> '{marker}'\n")
    program.chmod(0o755)
    library = repo.at("module")
    library.git("init")
    library.commit(a="x\n")
    repo.commit(a="one\n", b="one\n", lost="lost\n")
    lost = repo.git("rev-parse", "HEAD:lost").decode().strip()
    (repo.root / ".git/objects" / lost[:2] / lost[2:]).unlink()
    keys = "core.fsmonitor core.pager pager.config diff.external diff.x.textconv diff.x.command filter.x.clean"
    keys += " filter.x.smudge filter.y.process remote.origin.uploadpack core.alternateRefsCommand"

    def arm():
        for key in keys.split():
            repo.git("config", "--file", ".git/included", key, str(program))
        for config in (".git/config", "module/.git/config", str(tmp_path / "home/.gitconfig")):
            repo.git("config", "--file", config, "include.path", str(repo.root / ".git/included"))
        repo.git("config", "remote.origin.url", str(library.root))
        repo.git("config", "remote.origin.promisor", "true")
        repo.write(".gitattributes", "* filter=x diff=x\nb filter=y\n")
        for path in (".git/hooks/post-index-change", ".git/hooks/reference-transaction", "git"):
            shutil.copy(program, repo.root / path)

    with monkeypatch.context() as patch:
        if when == "before":
            arm()
        patch.setenv("GIT_EXTERNAL_DIFF", str(program))
        patch.setenv("GIT_CONFIG_PARAMETERS", f"'core.fsmonitor={program}'")
        patch.setenv("GIT_INDEX_FILE", str(tmp_path / "other-index"))
        repo.begin()
        if when == "during":
            arm()
        patch.chdir(repo.root)
        patch.setenv("PATH", os.pathsep.join([".", "", str(repo.root), os.environ["PATH"]]))
        for name in ("a", "b", "lost", "module/a"):
            repo.write(name, "two\n")
        changes = summary(repo.end("a", "unknown"))
    assert (changes["a"], changes["b"], changes["lost"]) == (("changed", 1, 1),) * 2 + (("changed", None, None),)
    assert not marker.exists()
    repo.git("status", check=False)
    assert marker.exists(), "ordinary git should have run the program"


@pytest.mark.parametrize("seed", range(40))
def test_random_edits_match_a_brute_force_comparison_and_the_diff_applies(repo, seed):
    chance = random.Random(seed)
    work = repo.at("sub") if seed % 3 == 0 else repo
    commands = ["add -A", "commit -amWork", "stash", "stash pop", "reset", "reset --hard", "status", "gc"]

    def stir(rounds):
        for _ in range(rounds):
            work.root.mkdir(exist_ok=True)
            work.scramble(chance, 5)
            repo.git(*chance.choice(commands).split(), check=False)
        work.root.mkdir(exist_ok=True)

    work.scramble(chance, 30)
    repo.git("add", "-A")
    repo.git("commit", "--allow-empty", "-mStart")
    if seed % 2:
        repo.settle()
    stir(2)
    before = work.contents()
    replay = repo.at("../replay")
    for name in before:
        (replay.root / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(work.root / name, replay.root / name, follow_symlinks=False)
    work.begin()
    stir(3)
    changes = work.end()
    assert changes.method == "git"
    assert_matches(changes, before, work.contents())
    replay.git("apply", "--allow-empty", feed=changes.diff.encode())
    assert replay.contents() == work.contents()
