"""Holds each use of a tool in a restrained conversation to its restraint. No other conversation is touched.

It is middleware, and not a `pre_tool_call` hook: before 0.22 another plugin's answer can take the place of a hook's,
and only middleware can make sure that a tool opens the very path that was checked.
"""

from __future__ import annotations

import json
import logging
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from hermes_codex.access.restraint import CHECK_PREFIX, Restraint, Restraints, is_restrained
from hermes_codex.base.files import Json
from hermes_codex.base.state_dir import StateDir
from hermes_codex.plugin.hidden import HiddenPlaces
from hermes_codex.plugin.host import Host

# Not skill_view, which can run a skill's commands and install what it needs. `read_file` opens a skill too.
READING_TOOLS = (
    *("read_file", "search_files", "vision_analyze", "web_search", "web_extract", "session_search"),
    *("skills_list", "todo", "todo_list", "tool_search", "tool_describe"),
)
_WORK_FOR_LATER = ("cronjob", "cronjob_manage", "kanban_create")  # it would be done in another conversation
_PATH_OF = {
    "vision_analyze": "image_url",
    **dict.fromkeys(("read_file", "search_files", "write_file", "patch"), "path"),
}
_PATCHED = re.compile(r"\*\*\*\s*\w+\s+File:(.+)")
_PATH_ARGUMENT = re.compile(r"path|file|dir|folder|url|uri|image|video|audio|source|destination", re.IGNORECASE)
_WEB_ADDRESS = re.compile(r"https?://|data:", re.IGNORECASE)
_FILE_ADDRESS = re.compile(r"^(?:view-source:)?file:(?://(?:localhost)?)?(?:/(?=[a-z]:))?", re.IGNORECASE)
_TRIAL_TOOL = "codex_bridge_check"
_NO_OTHER_WAY = "Do not try another way. Tell the caller."
log = logging.getLogger(__name__)


class _Refused(Exception):
    """A tool may not be used. The text tells Hermes's model why."""


class Guard:
    def __init__(self, host: Host, state: StateDir, profile: Path) -> None:
        self._host, self._state, self._profile = host, state, profile
        self._restraints = Restraints(state)

    def wrap(self, tool_name: str, args: Json, next_call: Callable[[Json], object], **about: Any) -> object:
        """Check a use of a tool, as `tool_execution` middleware. It never raises, or Hermes would run the tool."""
        try:
            if is_restrained(conversation := self._host.conversation()):
                args = self._checked(self._restraints.get(conversation), tool_name, args, about.get("task_id"))
        except _Refused as refusal:
            return _error(str(refusal))
        except Exception as error:
            log.exception("A use of %s could not be checked, so it was refused.", tool_name)
            return _error(f"This could not be checked against the caller's limits ({error}). {_NO_OTHER_WAY}")
        return next_call(args)

    def answer_check(self, event: Any, **_: object) -> dict[str, str] | None:
        """Tell the MCP server whether restraints hold here, as a `pre_gateway_dispatch` hook. No turn is started."""
        if not (check := str(event.source.chat_id)).startswith(CHECK_PREFIX):
            return None
        self._restraints.answer(check, self.problem(check))
        return {"action": "skip", "reason": "a check of hermes-codex-bridge"}

    def problem(self, conversation: str) -> str:
        """Return why this Hermes would not hold a conversation to its restraint, or "".

        Its own way to a tool is tried.
        """
        try:
            if runtime := self._host.outside_runtime():
                return f"it runs its turns on {runtime}, whose tools no plugin can stop"
            self._host.resolve(".", None)
            if self._host.try_tool(_TRIAL_TOOL, conversation) != _error(_TRIAL_TOOL):
                return "it does not pass its tools through the plugin. `hermes-codex-bridge doctor` may say why"
        except Exception as error:
            return f"the plugin does not know this version of it ({error!r}). The user can upgrade hermes-codex-bridge"
        return ""

    def _checked(self, restraint: Restraint, tool: str, args: Json, task_id: str | None) -> Json:
        """Return the arguments with which the tool may be used."""
        if tool == _TRIAL_TOOL:
            raise _Refused(tool)
        if restraint.is_read_only and tool not in READING_TOOLS:
            raise _Refused(f"The caller is read-only, so {tool} is refused, as is all but reading. {_NO_OTHER_WAY}")
        if tool in _WORK_FOR_LATER:
            raise _Refused(f"{tool} is refused: the caller's limits would not hold for that work. {_NO_OTHER_WAY}")
        hidden = HiddenPlaces(self._state, self._profile, restraint)

        def allowed(name: str) -> str:
            path = self._host.resolve(_as_path(name), task_id)
            if path.startswith("\\\\") or hidden.holds(Path(os.path.realpath(path))):  # a share may be this machine
                raise _Refused(f"{name} is hidden from this caller. {_NO_OTHER_WAY}")
            return path

        if tool == "session_search" and hidden.holds((self._profile / "state.db").resolve()):
            raise _Refused(f"Your other conversations are hidden from this caller. {_NO_OTHER_WAY}")
        for name in _paths_in(args):
            allowed(name)
        key = _PATH_OF.get(tool, "")
        name = args.get(key) or ("." if tool == "search_files" else "")
        if not name or (tool == "vision_analyze" and _WEB_ADDRESS.match(name)):
            return args
        path = allowed(name)
        if tool in READING_TOOLS and not os.path.exists(path):  # Hermes would guess at what else was meant
            raise _Refused(f"There is no {path} on this machine. Give one exact path.")
        if tool == "search_files":
            _check_search(args, hidden, path)
        return args | {key: path}


def _check_search(args: Json, hidden: HiddenPlaces, folder: str) -> None:
    if below := hidden.first_below(Path(os.path.realpath(folder))):
        raise _Refused(f"{folder} holds {below}, which is hidden from this caller. Search a folder further down.")
    if str(args.get("pattern")).startswith("-"):  # rg would take it for an option, and one of those runs a program
        raise _Refused('For this caller a pattern cannot begin with "-". Write that as [-].')


def _paths_in(value: object, key: str = "") -> Iterator[str]:
    """Yield all in a tool's arguments that may name a file."""
    if isinstance(value, dict):
        yield from (path for name, inner in value.items() for path in _paths_in(inner, name))
    elif isinstance(value, list):
        yield from (path for inner in value for path in _paths_in(inner, key))
    elif isinstance(value, str) and key == "patch":
        for line in map(str.strip, _PATCHED.findall(value)):
            yield from (line, *map(str.strip, line.split("->", 1)))
    elif isinstance(value, str) and _PATH_ARGUMENT.search(key) and value.strip() and not _WEB_ADDRESS.match(value):
        yield value.strip()


def _as_path(name: str) -> str:
    return unquote(_FILE_ADDRESS.sub("", name)) if _FILE_ADDRESS.match(name) else name


def _error(text: str) -> str:
    return json.dumps({"error": text}, ensure_ascii=False)
