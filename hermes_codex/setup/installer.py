"""Runs the parts of an install in order."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import SetupError
from hermes_codex.base.jsonrpc import encode
from hermes_codex.base.state_dir import check_token, ensure_token, new_token, read_token
from hermes_codex.base.version import VERSION
from hermes_codex.clients.bridge import background
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.clients.hermes.settings import HermesSettings
from hermes_codex.core import records
from hermes_codex.setup import command, planning
from hermes_codex.setup.agents import claude_config, codex_config, hermes_config
from hermes_codex.setup.agents.codex import InstalledCodex, McpEntry
from hermes_codex.setup.agents.hermes import Hermes, command_line_variables, find_hermes, with_home
from hermes_codex.setup.autostart import autostart_for, start_script
from hermes_codex.setup.changes import SetupChanges
from hermes_codex.setup.plan import Plan
from hermes_codex.setup.planning import InstallChoices
from hermes_codex.setup.steps import Steps
from hermes_codex.setup.takeover import Original, find_original
from hermes_codex.store.original import import_original, was_imported
from hermes_codex.store.ownership import mark_format, owning
from hermes_codex.store.shelf import check_format, storing


class Installer:
    """One install. Creating it decides everything and writes nothing, so a wrong flag leaves nothing half done."""

    def __init__(
        self,
        changes: SetupChanges,
        saved: Plan,
        choices: InstallChoices,
        environ: Mapping[str, str],
        choose: Callable[[str], Path],
    ) -> None:
        state = changes.state
        check_format(state)
        self._changes, self._choices, self._environ = changes, choices, environ
        self._running = state.running_bridge()
        self._needs_restart = False
        self.command_advice = ""  # how to get the command on PATH, if it is not there after `run`
        self._hermes = find_hermes(choices.hermes_cli, changes.record, environ)
        codex = planning.find_agent("codex", choices.codex, saved.flags.codex, environ)
        self._wants_claude = choices.claude is not None or bool(changes.record.claude_config)
        self._claude = None
        if self._wants_claude:
            self._claude = planning.find_agent("claude", choices.claude or "", saved.flags.claude, environ)

        has_flags = state.launch_file.exists()
        plan = saved
        if self._running and not has_flags:
            plan = planning.like_running_bridge(plan, BridgeClient(state).get("status"))
            changes.note("The running bridge's limits are kept. Its token will be the one in bridge.token.")
        python = planning.choose_python(choices.python, saved.launch.python, environ)
        plan = planning.with_environment(plan, python, codex, environ)
        for name, program in (("codex", codex), ("claude", self._claude)):
            plan = plan.with_flag(name, program) if program else plan
        self._codex = InstalledCodex(codex, plan.environ(environ)) if codex else None
        self._check_codex_home()
        self._entry = self._present_entry()
        here = Path(choices.workspace or ".").expanduser().resolve()
        # Look for the original until Codex's entry is ours, since an earlier install may have failed to read it.
        self._original = Original() if changes.record.codex else find_original(state, self._entry, here)
        self.plan = planning.with_place(plan, choices, self._original, choose, new=not (has_flags or self._running))
        self._check_port()

    def run(self, steps: Steps) -> None:
        with steps.step(f"The bridge ({self._changes.state.root})"):
            self._take_over()
            token = self._make_tokens()
            self._save_launch()
        if steps.failed:
            return
        self._connect_hermes(steps, token)
        if self._codex:
            with steps.step(f"Codex ({self._codex.config})"):
                variables = self._original.variables | command_line_variables(self._changes.record)
                codex_config.register(self._changes, self._codex, self.plan.launch.python, variables)
        else:
            steps.skip("Codex", "not found. Install it (npm install -g @openai/codex), then run `install` again.")
        if self._claude:
            with steps.step("Claude Code"):
                environ = self.plan.environ(self._environ)
                claude_config.register(self._changes, self._claude, self.plan.command("mcp"), environ)
        elif self._wants_claude:
            steps.skip("Claude Code", "not found. Install it, or run `install --claude PATH`.")
        with steps.step("Autostart"):
            self._set_autostart()
        with steps.step("The command"):
            self.command_advice = command.put_on_path(self._changes, self.plan, self._environ)
        if not self._choices.no_start:
            with steps.step("Starting the bridge"):
                self._start()
        elif not self._running:
            self._changes.leave("Start the bridge: `hermes-codex-bridge start`.", until="Bridge")
        elif self._needs_restart:
            self._changes.leave(
                "The running bridge has the old settings. Run `hermes-codex-bridge stop`, then `start`."
            )

    def _present_entry(self) -> McpEntry | None:
        with contextlib.suppress(SetupError):  # Codex's own step reports it
            return self._codex.entry() if self._codex else None
        return None

    def _check_codex_home(self) -> None:
        """Refuse a CODEX_HOME other than the installed one, in which each conversation would lose its thread."""
        record = self._changes.record.codex
        if record and self._codex and record.config != str(self._codex.config):
            advice = "Unset CODEX_HOME, or run `uninstall` before you move it. Nothing was changed."
            raise SetupError(f"The bridge is installed in {record.config}, not {self._codex.config}. {advice}")

    def _check_port(self) -> None:
        """Refuse a port that another program has, since Hermes would send that program its token and its tasks."""
        port = self.plan.flags.port
        if not (self._running and self._running["url"].endswith(f":{port}")) and self.plan.port_is_taken():
            problem = f"Port {port} is in use. If the original bridge has it, stop that first. Or give another --port."
            if not self._changes.dry_run:
                raise SetupError(f"{problem} Nothing was changed.")
            self._changes.note(problem)

    def _take_over(self) -> None:
        changes, source = self._changes, self._original.state
        if source is None or was_imported(changes.state, source):
            return
        if changes.will(f"import the original's history and tokens from {source}"):
            background.stop_bridge(changes.state)
            with owning(changes.state), storing(changes.state):
                for line in str(import_original(changes.state, source)).splitlines():
                    changes.note(line)
                mark_format(changes.state)
        changes.note(f"The original gave Codex full access. The sandbox is now {self.plan.flags.sandbox}.")

    def _make_tokens(self) -> str:
        """Make any missing token, and return the one that Hermes must send. `uninstall` leaves these files alone."""
        changes, plan = self._changes, self.plan
        uses_file = not (plan.flags.no_auth or plan.given_token())
        # An exported token is saved in the file, since the variable will not be there at log-on.
        exported = check_token(self._environ.get("A2A_BRIDGE_TOKEN", ""), "A2A_BRIDGE_TOKEN") if uses_file else ""
        if exported and exported != read_token(plan.token_file):
            self._needs_restart = True
            changes.write(plan.token_file, exported.encode() + b"\n", f"save A2A_BRIDGE_TOKEN in {plan.token_file}")
        main_file = [plan.token_file] if uses_file and not exported else []
        for path in [*main_file, changes.state.inbound_token_file]:
            if not read_token(path) and changes.will(f"make a token in {path}"):
                self._needs_restart = True
                changes.state.create()
                ensure_token(path)
        return exported or plan.token() or (new_token() if uses_file else "")  # a dry run has made none

    def _save_launch(self) -> None:
        changes, plan, state = self._changes, self.plan, self._changes.state
        workspace = Path(plan.launch.cwd, os.path.expanduser(plan.flags.workspace or ""))
        if not workspace.exists() and changes.will(f"create the workspace {workspace}"):
            workspace.mkdir(parents=True)
        if background.saved_launch(state) != plan.launch:
            self._write_launch(f"port {plan.flags.port} and the workspace {workspace}")
        script, text = start_script(plan)
        changes.write(script, text, f"write the start script {script}", 0o700)

    def _write_launch(self, what: str) -> None:
        path, self._needs_restart = self._changes.state.launch_file, True
        self._changes.write(path, encode(records.dump(self.plan.launch)) + b"\n", f"save {what} in {path}")

    def _connect_hermes(self, steps: Steps, token: str) -> None:
        record = self._changes.record
        if self._choices.plugin is not None:
            record.plugin_declined = not self._choices.plugin
        if not self._hermes:
            steps.skip("Hermes", "not found. Install it and run `install` again, or run `install --hermes-cli PATH`.")
            return
        record.hermes_program = str(self._hermes)
        record.profiles = {name: one for name, one in record.profiles.items() if Path(one.config).parent.is_dir()}
        if not record.profiles and (home := self._environ.get("HERMES_HOME")):
            record.hermes_home = str(Path(home).expanduser().absolute())
        variables = self._entry.variables(self._environ) if self._entry else {}
        entry_token = variables.get("HERMES_A2A_TOKEN", "")
        longest_call = HermesSettings({}).longest_call
        with contextlib.suppress(SetupError):  # Codex's own step reports it
            longest_call = HermesSettings(variables).longest_call
        for profile in dict.fromkeys([*record.profiles, *self._choices.profile] or [""]):
            with steps.step(f"Hermes ({f'profile {profile}' if profile else self._hermes})"):
                hermes = Hermes(self._hermes, profile, with_home(self._environ, record))
                hermes_config.connect(self._changes, hermes, self.plan, token, entry_token, longest_call)
        with steps.step("The bridge's way to Hermes"):
            self._lead_runs_to_hermes()

    def _lead_runs_to_hermes(self) -> None:
        """Save where Hermes is in the bridge's variables, since Claude Code's call_hermes has no entry of its own."""
        record, launch = self._changes.record, self.plan.launch
        theirs = {name: value for name, value in launch.environ.items() if record.launch_variables.get(name) != value}
        ours = command_line_variables(record)
        if record.urls() and theirs.keys().isdisjoint(codex_config.URL_VARIABLES):
            ours[codex_config.PROFILES] = json.dumps(record.urls(), ensure_ascii=False)
        record.launch_variables = {name: value for name, value in ours.items() if name not in theirs}
        if ours | theirs != launch.environ:
            self.plan = self.plan.with_launch(replace(launch, environ=ours | theirs))
            self._write_launch("where Hermes is")

    def _set_autostart(self) -> None:
        changes, record = self._changes, self._changes.record
        autostart = autostart_for(self.plan, self._environ)
        if self._choices.autostart is not None:
            record.autostart_declined = not self._choices.autostart
        if record.autostart_declined:
            changes.note("Off. `install --autostart` turns it on.")
            if record.autostart:
                autostart.take_down(changes)
            record.autostart = ""
        elif autostart.is_available():
            record.autostart = str(autostart.path)
            autostart.set_up(changes)
            if not (changes.dry_run or autostart.is_set_up()):
                raise SetupError(f"{autostart.path} is not in force. See that nothing disables or replaces it.")
        else:
            changes.note("There is no systemd user session here.")
            changes.leave(f'To start the bridge at log-on, have your log-on run "{start_script(self.plan)[0]}".')

    def _start(self) -> None:
        state = self._changes.state
        running = state.running_bridge()
        wanted = {"version": VERSION, "code_dir": str(CODE_ROOT), "url": self.plan.url}
        if running and not self._needs_restart and wanted.items() <= running.items():
            return
        if self._changes.will(f"{'restart' if running else 'start'} the bridge at {self.plan.url}"):
            background.stop_bridge(state)
            background.start_bridge(state, self.plan.launch, self._environ)
