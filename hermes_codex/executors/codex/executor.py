"""Runs a task with Codex: builds its command line, and reads what it printed and recorded."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hermes_codex.access.credentials import home_in
from hermes_codex.access.origin import Origin
from hermes_codex.base.errors import SetupError
from hermes_codex.base.files import Json
from hermes_codex.base.text import one_line
from hermes_codex.core import briefing
from hermes_codex.core.asking import NEVER, Decision
from hermes_codex.core.confinement import Blocked
from hermes_codex.core.events import Event
from hermes_codex.core.option_table import EFFORTS
from hermes_codex.core.options import Options
from hermes_codex.core.sentences import say
from hermes_codex.core.settings import Settings, codex_home
from hermes_codex.core.waiting import Failure
from hermes_codex.executors.base import Executor, Grants, Invocation, Report, SessionFacts, Traces, Turn, Whereabouts
from hermes_codex.executors.codex import failures, hindsight, log, output, two_way
from hermes_codex.executors.codex.actions import unwrapped
from hermes_codex.executors.codex.command import command_invocation
from hermes_codex.executors.codex.config import ConfigReader, UserConfig
from hermes_codex.executors.codex.environment import approved_environment, confined_environment, unconfined_environment
from hermes_codex.executors.codex.given import Given
from hermes_codex.executors.codex.home import CodexHome
from hermes_codex.executors.codex.profile import grants_for, may_read
from hermes_codex.executors.codex.sandbox import Sandbox, sandbox_for, with_trust
from hermes_codex.executors.codex.toml import as_arguments, toml
from hermes_codex.runs.channels.approved import hand_over_script

WHEREABOUTS = Whereabouts(
    "@openai/codex",
    ("@openai/codex-win32-*/vendor/*/*/codex.exe", "@openai/codex/**/vendor/*/*/codex.exe"),
    app_copy="OpenAI/Codex/bin/*/codex.exe",
    sealed_folder="windowsapps",
)


class Codex(Executor):
    """Runs a turn with `codex exec --json`, or on an app-server whose channel records the same lines."""

    takes_images = takes_supplies = True

    def __init__(self, home: CodexHome) -> None:
        self._home, self._configs = home, ConfigReader()

    def check(self, options: Options) -> None:
        """Accept all options: Codex can keep every limit, unless its settings turn out to be in the way."""

    def sandbox(self, turn: Turn) -> Sandbox:
        """Return the sandbox that this turn would get. Raises SetupError if it has a limit that cannot be enforced."""
        sandbox = sandbox_for(turn, self._config(turn), on_windows=os.name == "nt")
        return with_trust(sandbox, self._config(turn), turn.in_copy) if turn.in_copy else sandbox

    def approval_warnings(self, turn: Turn) -> list[str]:
        return two_way.warnings(turn, self.sandbox(turn), self._config(turn))

    def invocation(self, turn: Turn) -> Invocation:
        options, config, sandbox = turn.options, self._config(turn), self.sandbox(turn)
        images = {
            turn.folder / f"image-{number}.{image.media_type.rpartition('/')[2]}": base64.b64decode(image.base64)
            for number, image in enumerate(turn.images, 1)
        }
        obstacle = two_way.obstacle(turn, sandbox, config)
        is_two_way = two_way.is_wanted(turn) and not obstacle
        hand_over = hand_over_script(two_way.hatch_of(turn)) if is_two_way and sandbox.hides else ""
        if options.has_no_sandbox:
            environment = unconfined_environment(turn, config)
        else:
            as_run = turn if is_two_way else replace(turn, approvals=NEVER)
            environment = confined_environment(as_run, config, sandbox, hand_over)
        shared = as_arguments([*environment.overrides, *_features(turn, config)])
        files = images | dict(environment.files) | Given.of(turn, sandbox).file_in(turn.folder)
        variables, notes = {log.LOG_VARIABLE: log.LOG_FILTER}, sandbox.notes
        label = (Origin.RUN_WITH_CALLBACK if turn.allow_callback else Origin.RUN).value
        paths, for_agent = [str(path) for path in (*images, *turn.image_files)], _for_agent(turn, sandbox)
        if is_two_way:
            served = two_way.invocation(turn, sandbox, config, label, paths)
            if hand_over:
                approved = approved_environment(turn, config)
                served.channel["approved"] = two_way.approved_plan(turn, config, approved.overrides)
                files |= approved.files
            return Invocation(
                [*served.arguments, *shared], files, notes + served.notes, variables, served.channel, for_agent
            )
        if two_way.is_wanted(turn):
            notes += (say("ran_without_approvals", mode=turn.approvals, why=obstacle),)
        # Given on every turn, and before `resume`: Codex does not keep them with the thread.
        arguments = ["exec", "--json", "--skip-git-repo-check", *sandbox.arguments(options), "-C", options.workspace]
        arguments += ["-c", "approval_policy='never'"]  # nobody is there to ask
        arguments += ["-m", options.model] if options.model else []
        arguments += [*shared, *(["resume", turn.session_id] if turn.session_id else ["--thread-source", label])]
        arguments += ["fork", turn.fork_of] if turn.fork_of else []
        arguments += ["review"] if turn.is_review and not (turn.session_id or paths) else []
        # With "=", or the final "-" would be taken for one more image.
        arguments += [*(f"--image={path}" for path in paths), "-"]
        return Invocation(arguments, files, notes, variables, for_agent=for_agent)

    def command_invocation(self, turn: Turn, command: str) -> Invocation:
        return command_invocation(turn, self._config(turn), self.sandbox(turn), command)

    def grants(self, turn: Turn) -> Grants:
        return grants_for(turn, self._config(turn).values)

    def has_stored(self, session_id: str, transcript_from: int, words: str) -> bool:
        return any(words.encode() in line for line in self._home.lines_from(session_id, transcript_from))

    def may_read(self, turn: Turn, path: Path) -> bool:
        return may_read(path, Path(turn.options.workspace), self._config(turn).values, home_in(turn.environ))

    def efforts(self, turn: Turn) -> Sequence[str]:
        return self._config(turn).efforts_of(turn.options.model) or EFFORTS

    def look_back(self, report: Report, traces: Traces) -> None:
        given = Given.to(traces.errors.parent)
        hindsight.complete(report, self._home, traces, given.corrected)
        given.complete(report)
        if given.fence.is_up and report.hindsight.in_force and report.hindsight.in_force.network:
            self._configs.forget()  # something that no file showed has turned the proxy off
        if os.name == "nt" and not self._configs.is_elevated and report.hindsight.in_force:
            # That sandbox only asks programs to stay offline, whatever the transcript says.
            report.hindsight.in_force = replace(report.hindsight.in_force, network=True)

    def complaints(self, errors: Path) -> Iterator[str]:
        return log.other_lines(errors)

    def is_about(self, decision: Decision, blocked: Blocked) -> bool:
        return decision.kind == "command" and one_line(unwrapped(decision.subject), 500) == blocked.what

    def read(self, line: Json, report: Report) -> list[Event]:
        return output.read(line, report)

    def diagnose(self, report: Report, stderr: str) -> Failure | None:
        return failures.diagnose(report, stderr)

    def session_facts(self, session_id: str) -> SessionFacts:
        return self._home.facts(session_id)

    def _config(self, turn: Turn) -> UserConfig:
        if not turn.program:
            return UserConfig()
        folder = turn.in_copy.workspace if turn.in_copy else Path(turn.options.workspace)
        try:
            return self._configs.read(turn.program, turn.environ, folder, turn.patience)
        except SetupError:
            if turn.options.has_no_sandbox:  # there is nothing to build from them
                return UserConfig()
            raise


def executor(settings: Settings) -> Codex:
    return Codex(CodexHome(codex_home(settings.environ)))


def _for_agent(turn: Turn, sandbox: Sandbox) -> tuple[str, ...]:
    """Return what the model must be told, since Codex tells it that it has the network."""
    fence, has_home = sandbox.fence, sandbox.home and "HOME" in sandbox.home.variables
    network = [briefing.about_the_network(fence.hosts, has_loopback=fence.has_loopback)] if fence.is_up else []
    return (*network, *([briefing.about_the_home(home_in(turn.environ))] if has_home else []))


def _features(turn: Turn, config: UserConfig) -> list[str]:
    """Return the settings for the effort, and those that close the doors around the sandbox."""
    settings = [f"model_reasoning_effort={toml(turn.options.effort)}"] if turn.options.effort else []
    if "hermes" in config.servers and not turn.allow_callback:  # Codex refuses half an entry
        settings.append("mcp_servers.hermes.enabled=false")
    if turn.for_guest or not turn.allow_connectors:
        settings.append("features.apps=false")
    return settings
