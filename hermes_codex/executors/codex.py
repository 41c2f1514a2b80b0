"""`codex exec --json`."""

from __future__ import annotations

import base64
import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hermes_codex.core.asking import Decision
from hermes_codex.core.confinement import Blocked
from hermes_codex.core.events import MAX_DETAIL, Event
from hermes_codex.core.option_table import EFFORTS
from hermes_codex.core.options import WORKSPACE_WRITE, Options
from hermes_codex.core.receipt import Command
from hermes_codex.core.sentences import say
from hermes_codex.core.task import MAX_ANSWER
from hermes_codex.core.waiting import LAUNCH_FAILED
from hermes_codex.credentials import home_in
from hermes_codex.errors import SetupError
from hermes_codex.executors import codex_hindsight, codex_log, codex_two_way
from hermes_codex.executors.base import (
    THREAD_BUSY,
    THREAD_GONE,
    Executor,
    Failure,
    Invocation,
    Report,
    SessionFacts,
    Traces,
    Turn,
    Whereabouts,
)
from hermes_codex.executors.codex_actions import unwrapped
from hermes_codex.executors.codex_config import ConfigReader, UserConfig
from hermes_codex.executors.codex_environment import Environment, confined_environment, unconfined_environment
from hermes_codex.executors.codex_home import CodexHome, token_figures
from hermes_codex.executors.codex_profile import may_read
from hermes_codex.executors.codex_sandbox import Sandbox, has_no_sandbox, sandbox_for, with_trust
from hermes_codex.executors.codex_toml import as_arguments, toml
from hermes_codex.executors.failures import Sign, failure_of
from hermes_codex.executors.login_shell import LoginShellReader
from hermes_codex.files import Json, parse_line
from hermes_codex.jsonrpc import encode
from hermes_codex.loose import objects_at, text_at
from hermes_codex.origin import Origin
from hermes_codex.runs.channels.approved import hand_over_script
from hermes_codex.settings import Settings, codex_home
from hermes_codex.text import clip, one_line

WHEREABOUTS = Whereabouts(
    "@openai/codex",
    ("@openai/codex-win32-*/vendor/*/*/codex.exe", "@openai/codex/**/vendor/*/*/codex.exe"),
    app_copy="OpenAI/Codex/bin/*/codex.exe",
    sealed_folder="windowsapps",
)
_CACHES = {"npm": "npm_config_cache", "yarn": "YARN_CACHE_FOLDER", "uv": "UV_CACHE_DIR"}
_UPGRADE = say("upgrade_codex")
# The first that fits wins.
_BEFORE_START = (
    Sign(
        THREAD_GONE, "no rollout found|invalid session id|thread/resume failed: failed to (read|load) (thread|rollout)"
    ),
    Sign(
        THREAD_BUSY,
        "already has an active writer",
        advice=say("thread_busy"),
    ),
    Sign(
        "thread_archived",
        "is archived",
        advice=say("thread_archived"),
    ),
    Sign(
        "bad_config",
        r"sandbox helper failed.*bwrap: Can't (create file|mkdir).*: Read-only file system",
        advice="Nothing was run. Codex cannot deny a path inside a denied folder, and the bridge denies its state "
        "directory. Remove the inner denial from Codex's settings, and send the task again.",
    ),
    Sign(
        "bad_workspace",
        r"sandbox helper failed.*bwrap: Can't (create file|mkdir|chdir|find source).*: Permission denied",
        advice="Nothing was run. Codex's sandbox was refused that path, as it is in a folder that belongs to another "
        "user. Give the folder to the user who runs the bridge, or send the task with another /workspace.",
    ),
    Sign(  # npm's launcher, in the middle of an upgrade
        LAUNCH_FAILED,
        "Cannot find module|Missing optional dependency|spawn .*E(NOENT|TXTBSY)",
        advice=f"Nothing was run. {_UPGRADE}",
    ),
    Sign(  # its helpers race to make and remove a stand-in for a missing path
        LAUNCH_FAILED,
        r"sandbox helper failed.*bwrap: Can't open source.*No such file",
        advice="Nothing was run. Create that path, or take it out of Codex's settings, and send the task again.",
    ),
    Sign(
        "bad_workspace",
        r"sandbox helper failed.*bwrap: Can't (create file|mkdir|chdir)",
        advice="Nothing was run. Check the path that Codex names, and send the task again.",
    ),
    Sign("sandbox_failed", "sandbox helper failed"),
    Sign(
        "codex_too_old",
        "unexpected argument|unrecognized subcommand",
        advice=f"This Codex is too old for that. {_UPGRADE}",
    ),
    Sign(
        "bad_config",
        r"config\.toml|loading config|permissions profile|filesystem (glob )?path",
        advice=say("bad_config"),
    ),
)
# Five kinds share the code usage_limit_exceeded, and a 401 may be about the model, so words go first there.
_ANY_TIME = (
    Sign("context_full", code="context_window_exceeded"),
    Sign("spend_cap", code=r"\w*spend_limit_exceeded"),
    Sign("model_unavailable", code="model_not_found"),
    Sign("provider_error", code="server_overloaded|internal_server_error"),
    Sign("rate_limited", code="rate_limit_exceeded"),
    Sign("spend_cap", "spend cap|spend limit"),
    Sign("no_credit", "out of credits", passes_at_reset=True),
    Sign("no_credit", "quota exceeded|exceeded your current quota|status:? 402"),
    Sign("not_in_plan", "To use Codex with your ChatGPT plan"),
    Sign(
        "model_unavailable",
        r"not authorized to access this model|model\b.* (does not exist|not found|is not supported)",
    ),
    Sign("rate_limited", code="usage_limit_exceeded", is_usage_limit=True),
    Sign("rate_limited", "hit your usage limit", is_usage_limit=True),
    Sign("rate_limited", code=r"\w+ 429"),
    Sign("not_logged_in", code=r"unauthorized|\w+ 401"),
    Sign("provider_error", code=r"\w+ 5\d\d"),
    Sign("not_logged_in", r"status:? 401|unauthorized|not logged in|(log|sign) ?in again"),
    Sign("rate_limited", "status:? 429|rate.limit|usage limit"),
    Sign("codex_too_old", "newer version of codex", advice=_UPGRADE),
    Sign("prompt_too_long", "input exceeds the maximum"),
    Sign("context_full", "context window"),
    Sign("provider_error", r"high demand|at capacity|status:? 5\d\d|stream disconnected|error sending request"),
)


class Codex(Executor):
    """Runs a turn with `codex exec --json`, or on an app-server whose channel records the same lines."""

    takes_images = True

    def __init__(self, home: CodexHome) -> None:
        self._home, self._configs, self._shell = home, ConfigReader(), LoginShellReader()
        self._cache_folder = ""

    def check(self, options: Options) -> None:
        """Codex can keep every limit, unless its settings turn out to be in the way."""

    def sandbox(self, turn: Turn) -> Sandbox:
        """The sandbox that this turn would get. Raises SetupError if it has a limit that cannot be enforced."""
        sandbox = sandbox_for(turn, self._config(turn), on_windows=os.name == "nt")
        return with_trust(sandbox, self._config(turn), turn.in_copy) if turn.in_copy else sandbox

    def approval_warnings(self, turn: Turn) -> list[str]:
        return codex_two_way.warnings(turn, self.sandbox(turn), self._config(turn))

    def invocation(self, turn: Turn) -> Invocation:
        options, config, sandbox = turn.options, self._config(turn), self.sandbox(turn)
        images = {
            turn.folder / f"image-{number}.{image.media_type.rpartition('/')[2]}": base64.b64decode(image.base64)
            for number, image in enumerate(turn.images, 1)
        }
        obstacle = codex_two_way.obstacle(turn, sandbox, config)
        is_two_way = codex_two_way.is_wanted(turn) and not obstacle
        runs_approved = is_two_way and sandbox.hides
        environment = self._environment(turn, config, runs_approved=runs_approved)
        settings = [*environment.overrides, *_features(turn, config)]
        shared, files = as_arguments(settings), images | dict(environment.files)
        variables = self._caches(turn) | {codex_log.LOG_VARIABLE: codex_log.LOG_FILTER}
        label = (Origin.RUN_WITH_CALLBACK if turn.allow_callback else Origin.RUN).value
        paths = [str(path) for path in (*images, *turn.image_files)]
        notes: tuple[str, ...] = ()
        if is_two_way:
            served = codex_two_way.invocation(turn, sandbox, config, label, paths)
            if runs_approved:
                served.channel["approved"] = codex_two_way.approved_plan(turn, config, environment.overrides)
            return Invocation([*served.arguments, *shared], files, served.notes, variables, served.channel)
        if codex_two_way.is_wanted(turn):
            notes += (f"It ran without --approvals {turn.approvals}, because {obstacle}.",)
        # Given on every turn, and before `resume`: Codex does not keep them with the thread.
        arguments = ["exec", "--json", "--skip-git-repo-check", *sandbox.arguments(options), "-C", options.workspace]
        arguments += ["-c", "approval_policy='never'"]  # nobody is there to ask
        arguments += ["-m", options.model] if options.model else []
        arguments += [*shared, *(["resume", turn.session_id] if turn.session_id else ["--thread-source", label])]
        arguments += ["fork", turn.fork_of] if turn.fork_of else []
        arguments += ["review"] if turn.is_review and not (turn.session_id or paths) else []
        # With "=", or the final "-" would be taken for one more image.
        return Invocation([*arguments, *(f"--image={path}" for path in paths), "-"], files, notes, variables)

    def has_stored(self, session_id: str, transcript_from: int, words: str) -> bool:
        return any(words.encode() in line for line in self._home.lines_from(session_id, transcript_from))

    def may_read(self, turn: Turn, path: Path) -> bool:
        return may_read(path, Path(turn.options.workspace), self._config(turn).values, home_in(turn.environ))

    def efforts(self, turn: Turn) -> Sequence[str]:
        return self._config(turn).efforts_of(turn.options.model) or EFFORTS

    def look_back(self, report: Report, traces: Traces) -> None:
        codex_hindsight.complete(report, self._home, traces)
        if os.name == "nt" and not self._configs.is_elevated and report.hindsight.in_force:
            # That sandbox only asks programs to stay offline, whatever the transcript says.
            report.hindsight.in_force = replace(report.hindsight.in_force, network=True)

    def complaints(self, errors: Path) -> Iterator[str]:
        return codex_log.other_lines(errors)

    def is_about(self, decision: Decision, blocked: Blocked) -> bool:
        return decision.kind == "command" and one_line(unwrapped(decision.subject), 500) == blocked.what

    def read(self, line: Json, report: Report) -> list[Event]:
        kind = text_at(line, "type")
        report.began, report.is_offline = True, kind == "error" and "waiting for network" in text_at(line, "message")
        if kind == "thread.started":
            report.session_id = text_at(line, "thread_id")
            return [Event("session", f"Codex thread {report.session_id}")]
        if kind == "error":  # not the end: Codex says this each time it reconnects
            report.error = _plain(text_at(line, "message"))
            return [Event("warning", clip(report.error, MAX_DETAIL))]
        if kind in ("turn.completed", "turn.failed"):
            report.ended, report.succeeded = True, kind == "turn.completed"
            report.tokens = token_figures(line.get("usage"))
            report.error = _plain(text_at(line, "error", "message")) or report.error
        elif kind.startswith("item.") and isinstance(item := line.get("item"), dict):
            return _read_item(item, kind == "item.completed", report)
        return []

    def diagnose(self, report: Report, stderr: str) -> Failure | None:
        # Good runs fill stderr with warnings too, so only a line that opens with "Error" counts.
        fatal = re.search(r"^(Error|error:).*(\n(?!\n|\d{4}-|WARNING).*){0,5}", stderr, re.MULTILINE)
        cause = report.error if report.ended or not fatal else fatal[0]
        if not cause:
            return None
        seen = report.hindsight
        code = f"{seen.error_code} {seen.http_status}" if seen.http_status else seen.error_code
        signs = _ANY_TIME if report.began else (*_BEFORE_START, *_ANY_TIME)
        log_in = say("log_in_codex")
        failure = failure_of(signs, cause, code, agent="Codex", log_in=log_in, resets_at=seen.resets_at)
        return failure if report.ended or fatal or failure.reason != "agent_error" else None

    def session_facts(self, session_id: str) -> SessionFacts:
        return self._home.facts(session_id)

    def _environment(self, turn: Turn, config: UserConfig, *, runs_approved: bool) -> Environment:
        if has_no_sandbox(turn.options):
            return unconfined_environment(config, turn.environ)
        script = hand_over_script(codex_two_way.hatch_of(turn)) if runs_approved else ""
        return confined_environment(turn, config, self._shell.read(turn.environ), script)

    def _caches(self, turn: Turn) -> dict[str, str]:
        """Variables that move package caches out of the home, which is read-only, for tools that fail without one."""
        if (turn.options.network, turn.options.sandbox) != ("on", WORKSPACE_WRITE):
            return {}
        if not os.path.isdir(self._cache_folder):
            self._cache_folder = os.path.join(tempfile.gettempdir(), f"hermes-codex-caches-{os.urandom(8).hex()}")
            # On Windows, a folder for its owner alone would shut the sandbox out.
            os.mkdir(self._cache_folder, 0o777 if os.name == "nt" else 0o700)
        chosen = set(map(str.upper, turn.environ))
        return {
            name: os.path.join(self._cache_folder, tool) for tool, name in _CACHES.items() if name.upper() not in chosen
        }

    def _config(self, turn: Turn) -> UserConfig:
        folder = turn.in_copy.workspace if turn.in_copy else Path(turn.options.workspace)
        try:
            return (
                self._configs.read(turn.program, turn.environ, folder, turn.patience) if turn.program else UserConfig()
            )
        except SetupError:
            if has_no_sandbox(turn.options):  # there is nothing to build from them
                return UserConfig()
            raise


def executor(settings: Settings) -> Codex:
    return Codex(CodexHome(codex_home(settings.environ)))


def _features(turn: Turn, config: UserConfig) -> list[str]:
    """Return the settings for the effort, and those that close the doors around the sandbox."""
    settings = [f"model_reasoning_effort={toml(turn.options.effort)}"] if turn.options.effort else []
    if "hermes" in config.servers and not turn.allow_callback:  # Codex refuses half an entry
        settings.append("mcp_servers.hermes.enabled=false")
    if turn.for_guest or not turn.allow_connectors:
        settings.append("features.apps=false")
    return settings


def _plain(message: str) -> str:
    """The sentence inside a provider's JSON error, when Codex passes on the raw body."""
    body = parse_line(message.encode())
    return text_at(body, "error", "message") or text_at(body, "detail") or message


def _read_item(item: Json, completed: bool, report: Report) -> list[Event]:
    kind, name = text_at(item, "type"), text_at(item, "id")
    status = "running" if not completed else "failed" if item.get("status") in ("failed", "declined") else "completed"
    if kind == "command_execution":
        command, code = text_at(item, "command"), item.get("exit_code")
        code = code if isinstance(code, int) else None
        report.commands[name] = Command(one_line(command, 500), code)
        if item.get("status") == "declined":  # it never ran
            del report.commands[name]
        output = clip(text_at(item, "aggregated_output"), MAX_DETAIL)
        return [Event("command", clip(command, MAX_DETAIL), item=name, status=status, output=output, exit_code=code)]
    if kind == "mcp_tool_call":
        return [_read_tool_call(item, status, report)]
    if kind == "todo_list":
        steps = (f"- [{'x' if s.get('completed') else ' '}] {text_at(s, 'text')}" for s in objects_at(item, "items"))
        return [Event("plan", clip("\n".join(steps), MAX_DETAIL), item=name)]
    if not completed:
        return []
    report.has_subagents |= kind == "collab_tool_call"
    if kind == "agent_message":
        report.answer = clip(text_at(item, "text"), MAX_ANSWER)
        return [Event("message", report.answer)] if report.answer else []
    if kind == "file_change":
        changes = objects_at(item, "changes")
        report.patched.update(text_at(change, "path") for change in changes)
        listing = "\n".join(f"{text_at(change, 'kind')} {text_at(change, 'path')}" for change in changes)
        return [Event("file_change", clip(listing, MAX_DETAIL), item=name, status=status)]
    if kind in ("reasoning", "error"):
        text = text_at(item, "text") or text_at(item, "message")
        return [Event("reasoning" if kind == "reasoning" else "warning", clip(text, MAX_DETAIL))]
    return [Event("tool", clip(f"{kind} {text_at(item, 'query')}".strip(), MAX_DETAIL), item=name, status=status)]


def _read_tool_call(item: Json, status: str, report: Report) -> Event:
    name, tool = text_at(item, "id"), f"{text_at(item, 'server')}.{text_at(item, 'tool')}"
    if status == "running":
        report.open_calls[name] = tool
    else:
        report.open_calls.pop(name, None)
    result = "\n".join(text_at(block, "text") for block in objects_at(item, "result", "content"))
    text = clip(f"{tool} {encode(item.get('arguments')).decode()}", MAX_DETAIL)
    output = clip(text_at(item, "error", "message") or result, MAX_DETAIL)
    return Event("tool", text, item=name, status=status, output=output)
