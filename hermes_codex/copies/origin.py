"""The person's repository. These are the only commands that see its own git directory, and none runs a program."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from hermes_codex.base.system import host
from hermes_codex.worktree import git_dir
from hermes_codex.worktree.git_dir import find_repository
from hermes_codex.worktree.git_process import GitProcess, find_git
from hermes_codex.worktree.git_store import Job, Store
from hermes_codex.worktree.limits import Unmeasurable

_NO_FETCH = {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_LAZY_FETCH": "1"}  # a partial clone would go for a missing object


class GitOrigin:
    """One of the person's repositories, with its settings as they were when it was opened."""

    def __init__(self, root: Path, job: Job, untrusted: Path | None = None) -> None:
        found = find_repository(root)
        if not found or found[0] != root:
            raise Unmeasurable(f"{root} is no longer a git repository")
        self.root, self.git_dir = found
        self.common = git_dir.common_dir(self.git_dir)
        self.untrusted, self.job = untrusted or root, job
        self.program = Path(find_git(self.untrusted))
        job.scratch.mkdir(host.PRIVATE_MODE, exist_ok=True)
        self.settings: dict[str, str] = {}
        self.settings = git_dir.parse_settings(self.run("config", "--list", "-z"))
        self.switches = git_dir.switches_in(self.settings)
        self.algorithm = git_dir.algorithm_in(self.settings)

    def run(self, *arguments: str, good: Sequence[int] = (0,)) -> bytes:
        command, variables = [str(self.program), *self.options(), *arguments], _NO_FETCH | self.without_hooks()
        with GitProcess(command, variables, self.job.scratch, self.job.deadline) as process:
            return process.output(good=good)

    def options(self) -> list[str]:
        """Return git's options for this repository, with no pager, no folder of hooks and no monitor."""
        turned_off = ["-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor="]
        return ["--no-pager", f"--git-dir={self.git_dir}", *turned_off]

    def without_hooks(self) -> dict[str, str]:
        """Return the variables that turn off the hooks which newer gits take from their settings."""
        hooks = {name.rpartition(".")[0] for name in self.settings if name.startswith("hook.") and name.count(".") > 1}
        variables = {"GIT_CONFIG_COUNT": str(len(hooks))}
        for number, hook in enumerate(hooks):  # unlike -c, these take a name with any character
            variables |= {f"GIT_CONFIG_KEY_{number}": f"{hook}.enabled", f"GIT_CONFIG_VALUE_{number}": "false"}
        return variables

    def branch_has(self, branch: str, commit: str) -> bool:
        return bool(self.commit_at(commit) and self.run("for-each-ref", f"--contains={commit}", f"refs/heads/{branch}"))

    def has_in_history(self, tip: str, commit: str) -> bool:
        """Return True if `commit` is `tip` or an ancestor of it. Either may be "", or have been pruned."""
        return bool(tip and commit and self.commit_at(commit)) and not self.run("rev-list", "-1", commit, f"^{tip}")

    def head_ref(self) -> str:
        """Return the branch that is checked out, as `refs/heads/NAME`, or "" if HEAD is detached."""
        return os.fsdecode(self.run("symbolic-ref", "-q", "HEAD", good=(0, 1))).removesuffix("\n")

    def unpushed(self, tip: str, remote: str = "*") -> set[str]:
        """Return the commits that lead to `tip`, and that the remote was not known to have when it was last fetched."""
        return set(self.run("rev-list", tip, "--not", f"--remotes={remote}/*").decode().split())

    def commit_at(self, name: str) -> str:
        """Return the commit that a name stands for, or "" if there is none."""
        return self.run("rev-parse", "-q", "--verify", f"{name}^{{commit}}", good=(0, 1)).decode().strip()

    def ignore_rules(self) -> bytes:
        return git_dir.ignore_rules(self.root, self.common, self.settings)

    def history(self) -> dict[str, bytes]:
        """Return the files that give another git directory its objects."""
        shallow = self.common / "shallow"
        return git_dir.borrowing(self.common) | ({"shallow": shallow.read_bytes()} if shallow.is_file() else {})

    def line_endings(self) -> dict[str, str]:
        return {name: self.settings[name] for name in ("core.autocrlf", "core.eol") if name in self.settings}

    def own_attributes(self) -> bytes:
        return git_dir.small_file(self.common / "info/attributes")

    def new_store(self) -> Store:
        """Return a store in the job's scratch folder that names objects as this repository does. Call `create` next."""
        return Store(self.job.new_path(), self.job, self.untrusted, self.algorithm)
