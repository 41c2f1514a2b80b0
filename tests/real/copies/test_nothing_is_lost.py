"""Random sequences of an agent's edits, a person's edits and git commands, every verb, and kills.

The model is simple: each edit writes a word that is used once, P for the person's and A for the agent's. So a set of
words says whose bytes are where. `NOTHING_LOST_SEEDS=0:10000` runs that range of seeds. Much of a
sequence's time is spent on the disk or in a pause, so set TMPDIR to a folder in memory, and run several ranges at once.
"""

import contextlib
import itertools
import os
import random
import re
import shutil

import pytest

from hermes_codex.base.errors import BridgeError, Conflict, NotFound
from hermes_codex.changes.activity import RunActivity
from hermes_codex.copies.committing import CommitRequest
from tests.copies.test_all_or_nothing import WRITES, Killed, failing
from tests.support.checkout import Checkout
from tests.support.conversation import Run, copies_at, texts

CHOSEN = os.environ.get("NOTHING_LOST_SEEDS")
# The listed ones have rare renames, such as over a file or before a check's edit, and a deletion that nobody watched.
SEEDS = range(*map(int, CHOSEN.split(":"))) if CHOSEN else [*range(21), 1802, 1977, 2393, 2685, 3068, 4419]
STEPS, SLOTS = 10, 6
FILES = ("a", "b", "sub/c", "sub/d", "new/e", "secret.env", "sub/data.env")
GIT = (
    ["add -A", "commit -mMine"],
    ["stash"],
    ["stash pop"],
    ["checkout side"],
    ["checkout main"],
    ["merge --no-commit --no-ff side"],
    ["merge --abort"],
    ["rebase side"],
    ["rebase --abort"],
    ["commit --amend -mAmended", "reflog expire --expire=now HEAD refs/heads/main", "prune"],
)


def blank(name):
    """A file's slots are far enough apart for edits to two of them to merge."""
    return "".join(f"slot {slot}:\n{name} {slot}\n{name} {slot} again\n" for slot in range(SLOTS))


def filled(text, slot, word):
    return re.sub(rf"(?m)^(slot {slot}:.*)$", rf"\1 {word}", text, count=1)


def words(files, author):
    return set(re.findall(rf"\b{author}\d+\b", " ".join(files.values())))


class World:
    def __init__(self, code, job, monkeypatch, seed):
        self.code, self.job, self.monkeypatch, self.chance = code, job, monkeypatch, random.Random(seed)
        self.numbers = itertools.count()
        self.destroyed = set()  # the person's words that the agent itself removed, as a keep or a restore may again
        self.carried = set()  # those that it took into a file of its own
        self.was_disturbed = False  # the person saved a file between the last verb's kill and its recovery
        self.unkept = set()  # the agent's words that are only in its copy

    def word(self, author):
        return f"{author}{next(self.numbers)}"

    def person_edits(self, among=FILES, slots=range(SLOTS)):
        """Save one file. Returns what was done, for the model."""
        path, slot, word = self.chance.choice(among), self.chance.choice(slots), self.word("P")
        text = texts(self.code).get(path, blank(path))
        if self.chance.random() < 0.5:  # as many editors do
            self.code.write("saving", filled(text, slot, word))
            (self.code.root / path).parent.mkdir(exist_ok=True)
            os.replace(self.code.root / "saving", self.code.root / path)
        else:
            self.code.write(path, filled(text, slot, word))
        return path, slot, word

    def person_uses_git(self):
        for command in self.chance.choice(GIT):
            self.code.git(*command.split(), check=False)

    def agent_edits(self, folder, among, slots=range(SLOTS), *, gently=False):
        """Change one file. Returns a set that has its path if it was renamed."""
        files, path = texts(folder), self.chance.choice(among)
        action = (
            "edit" if gently or path not in files else self.chance.choice(["edit", "edit", "delete", "rewrite", "move"])
        )
        free = [name for name in among if name not in files and name.endswith(".env") == path.endswith(".env")]
        if action == "delete":
            (folder.root / path).unlink()
        elif action == "move" and free:
            os.renames(folder.root / path, folder.root / self.chance.choice(free))
            self.carried |= words({path: files[path]}, "P")
        else:
            text = files.get(path, blank(path)) if action != "rewrite" else blank(path)
            folder.write(path, filled(text, self.chance.choice(slots), self.word("A")))
        self.destroyed |= words(files, "P") - words(texts(folder), "P")
        self.destroyed |= words({path: files.get(path, "")}, "P") if action in ("delete", "rewrite") else set()
        return {path} if action == "move" and free else set()

    def task_in_place(self):
        """The two work side by side. Undone at once, the folder is as if the person had worked alone."""
        alone, watched = texts(self.code), self.chance.random() < 0.7
        names = self.chance.sample(FILES, len(FILES))
        agents, persons, shared = names[:3], names[3:6], [name for name in names[6:] if name in alone and watched]
        run = Run(self.code)
        for _ in range(self.chance.randint(1, 3)):
            with run.acting(watched=watched):
                self.agent_edits(self.code, agents)
                if shared:
                    self.agent_edits(self.code, shared, (1, 3, 5), gently=True)
            if self.chance.random() < 0.7:
                path, slot, word = self.person_edits(persons + shared, (0, 2, 4))
                alone[path] = filled(alone.get(path, blank(path)), slot, word)
            if self.chance.random() < 0.2:
                self.code.git("commit", "-amMine", check=False)
            if self.chance.random() < 0.2:
                run.restart()
        name = self.word("task ")
        with self.maybe_killed():
            self.job.save(run.finish(), name)
        run.restart()
        self.job.save(measured := run.finish(), name)
        assert not {file.path for file in measured.changes.files}.intersection(persons)
        assert not re.search(r"(?m)^[-+ ].*\.env \d", measured.changes.diff)
        if measured.layers and self.chance.random() < 0.6 and self.verb("undo"):
            for path in measured.vanished:  # unwatched, a deletion may be anybody's: it is named, and git has the file
                assert not watched and self.code.git("show", f":{path}").decode() == alone.pop(path)
            assert texts(self.code) == alone
        shutil.rmtree(self.code.scratch)

    def task_with_checks(self):
        """Turns and checks alternate, and all three write to the same few files. C marks what a check wrote."""
        before, among, run = texts(self.code), self.chance.sample(FILES, 3), Run(self.code)
        saved, untouched = words(before, "P"), set(before)  # the second: by anybody but the agent
        for _ in range(self.chance.randint(1, 3)):
            with run.acting(" ".join(among) if self.chance.random() < 0.5 else "make"):
                untouched -= self.agent_edits(self.code, among)  # undo takes edits along to the old name
            for is_checking in (False, True):
                run.measurement.before_check() if is_checking else None
                for _ in range(self.chance.randint(0, 1 + 2 * is_checking)):
                    if not is_checking or self.chance.random() < 0.4:
                        path, _, word = self.person_edits(among)
                        saved.add(word)
                    elif (path := self.chance.choice(among)) in texts(self.code) and self.chance.random() < 0.5:
                        (self.code.root / path).unlink()
                    else:
                        self.code.write(path, filled(blank(path), 0, self.word("C")))
                    untouched.discard(path)
                    run.restart() if self.chance.random() < 0.2 else None
                    run.measurement.look()
            run.measurement.after_check()
        self.job.save(measured := run.finish(), self.word("task "))
        left, aside = texts(self.code), self.code.scratch.with_name("put back")
        assert not [file for file in measured.changes.files if file.ignored != file.path.endswith(".env")]
        assert not measured.can_be_undone or self.send("undo", [])
        undone, earlier = texts(self.code), [path for path in aside.glob("*/*/**/*") if path.is_file()]
        assert saved <= words(undone, "P") | words({path: path.read_text() for path in earlier}, "P")
        assert {path: undone.get(path) for path in untouched} == {path: before[path] for path in untouched}
        assert not measured.can_be_undone or (self.send("restore", []) and texts(self.code) == left)
        for folder in (aside, self.code.scratch):
            shutil.rmtree(folder, ignore_errors=True)

    def task_in_copy(self):
        before = texts(self.code)
        with self.maybe_killed():
            self.job.open()
        try:
            copy = self.job.open()
        except Conflict:
            return
        assert self.unkept <= words(texts(copy), "A")
        measurement, earlier = self.job.copies.measurement("job", copy.scratch), words(texts(copy), "A")
        measurement.begin()
        for path, text in texts(copy).items():  # it resolves a conflict by keeping both sides
            if "<<<<<<< checkout" in text:
                copy.write(path, re.sub(r"(?m)^[<=>]{7}.*\n", "", text))
        for _ in range(self.chance.randint(1, 3)):
            self.agent_edits(copy, FILES)
        copy.finish(RunActivity(is_alone=True), measurement)
        shutil.rmtree(copy.scratch)
        self.unkept = (self.unkept | (words(texts(copy), "A") - earlier)) & words(texts(copy), "A")
        assert texts(self.code) == before

    def verb(self, name):
        """Send a verb, perhaps through a kill and then again. Returns its outcome, or None if it is refused."""
        request, before, git_before = [self.word("request ")], texts(self.code), self.git_state()
        with (
            self.maybe_killed(then_the_person_saves=name in ("keep", "restore")) as saved,
            contextlib.suppress(BridgeError),
        ):
            self.send(name, request)
        between = texts(self.code)
        try:
            outcome = self.send(name, request)
        except (Conflict, NotFound) as refusal:
            outcome, said = None, str(refusal)
            print(name, "was refused:", said)
        else:
            said = " ".join(outcome.notes)
        after = texts(self.code)
        assert (words(before, "P") | set(saved)) - words(after, "P") <= self.may_go(name)
        if "edited on top of it" not in said:
            assert after.keys() <= {*FILES, ".gitignore"} | before.keys()
            if "has come before" in said:
                assert after == between
            else:
                # A file that the person has saved is theirs, even if it had only just arrived.
                arrived = {
                    path for path in between.keys() - before.keys() if words({path: between[path]}, "P") & set(saved)
                }
                rest = {path: text for path, text in between.items() if path not in arrived}
                assert between == before or (saved and words(rest, "A") == words(before, "A"))
        assert self.git_state() == git_before and (outcome or after == between)
        assert name in ("keep", "undo", "restore") or after == before
        self.was_disturbed = bool(saved)
        return outcome

    def may_go(self, verb):
        """The person's words that a verb may remove: those that the agent destroyed, when its work is applied."""
        return self.destroyed if verb in ("keep", "restore") else set()

    def send(self, name, request):
        copies, bounds = self.job.copies, self.job.bounds
        if name == "commit":
            return copies.commit("job", CommitRequest("job", "Work", {}), bounds, request)
        return copies.discard("job", request) if name == "discard" else getattr(copies, name)("job", bounds, request)

    def keep(self):
        before = texts(self.code)
        if (outcome := self.verb("keep")) and outcome.changes.total:
            left = {
                path: text for path, text in texts(type(self.code)(self.job.place.root, "")).items() if ".env" in path
            }
            assert self.unkept - words(left, "A") <= words(texts(self.code), "A")
            self.unkept = set()
            if not self.was_disturbed and self.chance.random() < 0.4 and self.verb("undo"):
                assert texts(self.code) == before

    def undo_and_restore(self):
        before = texts(self.code)
        if self.verb("undo") and self.chance.random() < 0.7:
            is_restored = self.verb("restore") and texts(self.code) == before
            assert is_restored or self.was_disturbed

    def restore(self):
        if (outcome := self.verb("restore")) and outcome.of == "copy":
            self.job.open(refresh=False)
            self.unkept = set()

    def discard(self):
        if self.verb("discard"):
            self.unkept = set()

    def commit(self):
        known = self.code.git("log", "--all", "--reflog", "-p").decode()
        if (outcome := self.verb("commit")) and outcome.commits:
            made = self.code.git("show", "--format=", "--no-renames", "codex/job").decode()
            assert ".env" not in re.sub(r"(?m)^[-+ ]\*\.env$", "", made)
            assert words({"": made}, "P") <= words({"": known}, "P") | self.carried

    def diff(self):
        with contextlib.suppress(NotFound):
            assert not re.search(r"(?m)^[-+ ].*\.env \d", self.job.diff(self.chance.random() < 0.5).changes.diff)

    def tidy(self):
        with self.maybe_killed():
            self.job.tidy(self.monkeypatch, 0.02)

    def git_state(self):
        return [(self.code.root / ".git" / name).read_bytes() for name in ("HEAD", "index")]

    @contextlib.contextmanager
    def maybe_killed(self, *, then_the_person_saves=False):
        """Kill the bridge at some write in the block, now and then, and start another. Gives the words saved since."""
        saved, step = [], self.chance.randrange(60) if self.chance.random() < 0.4 else 10**9
        with failing(self.monkeypatch, WRITES, step, Killed()) as failed, contextlib.suppress(Killed):
            yield saved
        if failed:
            if (
                then_the_person_saves
                and (there := sorted(texts(self.code).keys() & FILES))
                and self.chance.random() < 0.5
            ):
                saved.append(self.person_edits(there)[2])
            print("killed, and then saved", saved)
            self.job.copies = copies_at(self.job.folder)
            self.job.copies.upkeep.recover()


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """The repository from which each sequence starts. It has no sample hooks, which every look would read."""
    first = Checkout(tmp_path_factory.mktemp("start"), "").init("--template=")
    first.commit(**{name: blank(name) for name in (*FILES[:4], FILES[5])}, **{".gitignore": "*.env\n"})
    first.git("branch", "side")
    return first.root


@pytest.mark.parametrize("seed", SEEDS)
def test_no_byte_of_the_persons_is_lost_and_undo_then_restore_changes_nothing(
    code, job, monkeypatch, seed, tmp_path, start
):
    shutil.copytree(start, code.root, dirs_exist_ok=True)
    code.git("status")  # which brings the index up to date with the copied files
    world = World(code, job, monkeypatch, seed)
    weights = {world.person_edits: 3, world.person_uses_git: 2, world.task_in_place: 3, world.task_in_copy: 3}
    weights |= {world.keep: 3, world.undo_and_restore: 3, world.restore: 1, world.discard: 0.5, world.commit: 1}
    weights |= {world.diff: 0.5, world.tidy: 0.5}
    for step in world.chance.choices(list(weights), list(weights.values()), k=STEPS):
        print(step.__name__)
        step()
    world.task_with_checks()
    shutil.rmtree(tmp_path)
