"""The part of a running Hermes that the plugin meets: its plugin API, its turns, and its two tools that reach Codex.

As in Hermes 0.20: `inject_message` checks the grant and returns at once, and the turn comes later; what
`pre_llm_call` returns joins the turn's message; and `a2a_call` shows a header and a text, but no task id.
"""

import asyncio
import contextlib
import contextvars
import json
import queue
import re
import sys
import threading
import time
import uuid
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from hermes_codex.base.code_root import CODE_ROOT
from hermes_codex.base.errors import BridgeError
from hermes_codex.clients.bridge.client import BridgeClient
from hermes_codex.mcp.ask_codex import AskCodex
from hermes_codex.mcp.catalog import Call
from hermes_codex.mcp.codex_catalog import codex_catalog
from hermes_codex.mcp.schema import check_arguments
from hermes_codex.plugin import loader
from tests.support.caller import Caller, hermes_message, shown_to_hermes, state_of
from tests.support.fake_gateway import a2a_chat, use_tool
from tests.support.waiting import PATIENCE

TOPIC, DIRECT = "agent:main:telegram:group:-500:42", "agent:main:telegram:dm:7"
CRON = "cron"  # in place of a chat: a job that reports to TOPIC
_chat = contextvars.ContextVar("chat", default="")


def _source(chat, is_bot=False):
    _, _, platform, *_, rest = chat.split(":", 4)
    chat_id, _, thread_id = rest.partition(":") if platform == "telegram" else (rest, "", "")
    place = {"platform": SimpleNamespace(value=platform), "chat_id": chat_id, "thread_id": thread_id or None}
    return SimpleNamespace(is_bot=is_bot, user_name="Ada", chat=chat, **place)


class FakeHermes:
    """A gateway with the plugin loaded, and no way to post. It is also the `ctx` that Hermes gives a plugin."""

    profile = "."  # its folder, in Hermes's home

    def __init__(self, machine, tool="a2a_call"):
        self.machine, self.wakes = machine, queue.Queue()
        self.is_granted, self.is_interrupted, self.refusals = True, False, 0
        self._running_agents, self._hooks, self._commands, self._middlewares = {}, {}, {}, []
        self.tools, self.forbidden, self.timeouts = {}, {}, {}  # `forbidden` is what the person's own hooks block
        self.model, self.commands_run = {}, []  # its settings for the model; what its `main` was asked to do
        self._manager = SimpleNamespace(has_gateway_message_injector=True, _cli_ref=None)
        self._stack = contextlib.ExitStack()
        folder = machine.home / ".hermes" / self.profile / "plugins" / "codex_bridge"
        folder.mkdir(parents=True, exist_ok=True)
        settings = {"code": str(CODE_ROOT), "state": str(machine.state.root), "tool": tool}
        if not (folder / "plugin.yaml").exists():  # or `install` has written them
            (folder / loader.SETTINGS_FILE).write_text(json.dumps(settings))
        sys.modules.update(self._modules())
        with mock.patch.object(loader, "__file__", str(folder / "__init__.py")):
            loader.register(self)

    def close(self):
        self._stack.close()

    # What a test does.

    def call(self, chat, tool, **arguments):
        """A turn in which the model uses a tool. Gives what it is shown."""
        with self.in_turn(chat):
            return self._through_middleware(tool, arguments, lambda given: self.dispatch_tool(tool, given))

    def interject(self, text, chat=TOPIC):
        """A message comes while a tool runs. Gives that tool's row of the history, as on 0.20."""
        with self.in_turn(chat):
            self._through_middleware(
                "terminal", {}, lambda _: setattr(self._running_agents[chat], "_pending_steer", text)
            )
        return {"role": "tool", "content": f"ok\n\n[OUT-OF-BAND USER MESSAGE]\n{text}\n[/OUT-OF-BAND USER MESSAGE]"}

    def reply_to(self, quoted, chat=TOPIC):
        """The person replies to a post. Gives what the model is shown of that post."""
        event = SimpleNamespace(source=_source(chat), text="What is this?", reply_to_text=quoted)
        for hook in self._hooks["pre_gateway_dispatch"]:
            contextvars.copy_context().run(hook, event=event, gateway=self)
        return event.reply_to_text

    def receive(self, context):
        """An A2A message arrives. False if a hook drops it."""
        source = SimpleNamespace(is_bot=False, platform=SimpleNamespace(value="a2a"), chat_id=context)
        event = SimpleNamespace(source=source, text="")
        results = [hook(event=event, gateway=self) for hook in self._hooks["pre_gateway_dispatch"]]
        return not any(result and result["action"] == "skip" for result in results)

    def open_terminal(self, *, for_one_query=False):
        """Become `hermes chat`, or `hermes chat -q`, which before 0.22 shows plugins no terminal."""
        self._manager.has_gateway_message_injector = self._running = False
        self._manager._cli_ref = None if for_one_query else SimpleNamespace(_agent_running=False)

    def ask(self, message, context_id="", chat=TOPIC):
        return self.call(chat, "a2a_call", agent="codex", message=message, context_id=context_id)

    def send(self, chat=TOPIC, **messages):
        """A call of `codex_send`, with one message for each context."""
        listed = [{"context_id": context, "message": text} for context, text in messages.items()]
        return self.call(chat, "codex_send", messages=listed)

    def turn_with_files(self, paths, chat=TOPIC):
        """Begin the turn of a message that came with files."""

        def handle():
            source = _source(chat)
            event = SimpleNamespace(source=source, text="See", media_urls=list(map(str, paths)), media_types=[])
            for hook in self._hooks["pre_gateway_dispatch"]:
                hook(event=event, gateway=self)
            self.turn(chat, event.text)

        contextvars.copy_context().run(handle)

    def turn(self, chat, message, *, completes=True, history=()):
        """Gives the lesson and the news that the plugin added to the message. Hermes cuts a hook's long text."""
        turn = {"turn_id": uuid.uuid4().hex, "user_message": message, "conversation_history": history}
        turn["session_id"] = chat
        with self.in_turn(chat):
            lesson, *added = (hook(**turn) for hook in self._hooks["pre_llm_call"])
            for hook in self._hooks["on_session_end"]:
                hook(completed=completes, **turn)
        return lesson, "\n\n".join(piece["context"][:10_000] for piece in added if piece) or None

    def request(self, history, chat=TOPIC):
        """A turn is about to ask its model. A message that redirects the turn is last in `history`."""
        with self.in_turn(chat):
            for hook in self._hooks["pre_api_request"]:
                hook(session_id=chat, user_message=history[0]["content"], conversation_history=history)

    def told(self, *, completes=True):
        """Run the turn of the next wake. Gives its chat, its message, and its news."""
        chat, message, _ = self.wakes.get(timeout=PATIENCE)
        return SimpleNamespace(chat=chat, message=message, news=self.turn(chat, message, completes=completes)[-1])

    def command(self, text, chat=TOPIC, *, is_bot=False, is_internal=False):
        """Hermes's reply to a slash command. A message that Hermes made itself passes no hook."""

        async def handle():
            source = _source(chat, is_bot)
            event = SimpleNamespace(source=source, text=text.replace("@bot ", ""))  # the space goes with the name
            for hook in [] if is_internal else self._hooks["pre_gateway_dispatch"]:
                if result := hook(event=event, gateway=self, session_store=None):
                    event.text = result["text"]
            name, _, words = event.text.removeprefix("/").partition(" ")
            return await self._commands[name](words)

        return asyncio.run(handle())

    @contextlib.contextmanager
    def in_turn(self, chat):
        token = _chat.set(chat)
        self._running_agents[chat] = SimpleNamespace(_pending_steer=None)
        try:
            yield
        finally:
            self._running_agents.pop(chat, None)
            _chat.reset(token)

    # What the plugin calls.

    def register_middleware(self, _kind, middleware):
        self._middlewares.append(middleware)

    def register_hook(self, name, hook):
        self._hooks.setdefault(name, []).append(hook)

    def register_tool(self, name, _toolset, _schema, handler):
        self.tools[name] = handler

    def register_cli_command(self, _name, _help, _setup, handler):
        self.cli_command = handler

    def register_command(self, name, handler, _description, _hint):
        self._commands[name] = handler

    def on_unload(self, callback):
        self._stack.callback(callback)

    def inject_message(self, content, session_key=None):
        if not (self.is_granted or self._manager._cli_ref):
            self.refusals += 1  # each is a warning in Hermes's log
            return False
        return self._wake(session_key or "", content)

    def dispatch_tool(self, name, arguments):
        if name in self.tools:
            return self.tools[name](arguments, task_id="task", session_id=_chat.get())
        if name.endswith("__peers") and not self.machine.state.running_bridge():
            return "No bridge could be started."
        if name == "a2a_call":
            return self._a2a_call(**arguments)
        if not name.startswith("mcp__codex_bridge"):
            return use_tool(name, arguments)
        tool = codex_catalog(AskCodex(self.machine.env, None, "", "").run, allow_threads=False).tools[
            name.split("__")[-1]
        ]
        result = tool.run(Call(check_arguments(tool.schema, arguments), {}, threading.Event(), print, "hermes"))
        return "\n".join(block["text"] for block in result["content"])

    def _through_middleware(self, tool, arguments, last, at=0):
        """As in Hermes, one that raises is passed over."""
        if at == len(self._middlewares):
            return last(arguments)
        went_on = []

        def next_call(given):
            went_on.append(True)
            return self._through_middleware(tool, given, last, at + 1)

        try:
            return self._middlewares[at](
                tool_name=tool, args=arguments, next_call=next_call, task_id="task", session_id=_chat.get()
            )
        except Exception:
            if went_on:
                raise
            return next_call(arguments)

    def _resolve(self, path, _task_id):
        return (self.machine.workspace / re.sub("^~", lambda _: str(self.machine.home), path)).resolve()

    def _wake(self, chat, content):
        self.wakes.put((chat, content, time.time()))
        return True

    def _config(self):
        entries = {"codex_bridge": {"allow_gateway_injection": self.is_granted}}
        return {"plugins": {"entries": entries}, "model": self.model, "timeouts": {"tools": self.timeouts}}

    def _session_key_for_source(self, source):
        return source.chat

    def _a2a_call(self, agent, message, context_id):
        try:
            address = BridgeClient(self.machine.state).address()
            reply = Caller(address["url"], address["key"]).rpc(
                "SendMessage", {"message": hermes_message(message, context_id)}, "1.0"
            )
        except (BridgeError, OSError) as error:
            return f"Error: call to '{agent}' failed — {error}."
        if "error" in reply.body:
            return f"Peer '{agent}' returned an error: {reply.body['error']['message']}"
        task = reply.body["result"]["task"]
        return f"[{agent} · context {task['contextId']} · {state_of(task).replace('_', '-')}]\n{shown_to_hermes(task)}"

    def _modules(self):
        def variable(name):
            chat, prefix = (
                (TOPIC, "HERMES_CRON_AUTO_DELIVER_") if _chat.get() == CRON else (_chat.get(), "HERMES_SESSION_")
            )
            if not chat:
                return ""
            source = _source(chat)
            values = {"KEY": chat, "PLATFORM": source.platform.value, "CHAT_ID": source.chat_id}
            return (values | {"THREAD_ID": source.thread_id or ""}).get(name.removeprefix(prefix), "")

        return {
            "gateway.run": SimpleNamespace(_gateway_runner_ref=lambda: self, GatewayRunner=type(self)),
            "gateway.session_context": SimpleNamespace(
                get_session_env=variable,
                async_delivery_supported=lambda: True,
                set_session_vars=lambda platform, chat_id: _chat.set(a2a_chat(chat_id)),
            ),
            "gateway.config": SimpleNamespace(Platform=lambda value: SimpleNamespace(value=value)),
            "gateway.session": SimpleNamespace(
                SessionSource=lambda platform, chat_id, **more: SimpleNamespace(chat_id=chat_id, **more)
            ),
            "hermes_cli.plugins": SimpleNamespace(
                resolve_pre_tool_block=lambda name, *_, **__: self.forbidden.get(name)
            ),
            "hermes_cli.main": SimpleNamespace(main=lambda: self.commands_run.append(sys.argv[1:])),
            "hermes_cli.middleware": SimpleNamespace(run_tool_execution_middleware=self._through_middleware),
            "tools.file_tools": SimpleNamespace(_resolve_path_for_task=self._resolve),
            "hermes_cli.config": SimpleNamespace(load_config=self._config),
            "tools.interrupt": SimpleNamespace(is_interrupted=lambda: self.is_interrupted),
        }


class PostingHermes(FakeHermes):
    """A gateway with the private parts by which the plugin posts. It is its own chat adapter too."""

    def __init__(self, machine):
        self.posts, self.is_offline, self.attempts = queue.Queue(), False, 0
        entries = {chat: SimpleNamespace(origin=_source(chat)) for chat in (TOPIC, DIRECT)}
        self.session_store = SimpleNamespace(_ensure_loaded=lambda: None, _entries=entries)
        self._gateway_loop = loop = _running_loop()
        super().__init__(machine)
        self._stack.callback(loop.call_soon_threadsafe, loop.stop)

    def posted(self):
        """The next post: its `chat`, and its `text`, or the `kind`, `name` and `data` of its file."""
        return self.posts.get(timeout=PATIENCE)

    def _adapter_for_source(self, _source):
        def file_sender(kind):
            return lambda chat_id, path, metadata: self._post(
                chat_id, metadata, kind=kind, name=Path(path).name, data=Path(path).read_bytes()
            )

        return SimpleNamespace(
            send=lambda chat_id, text, metadata: self._post(chat_id, metadata, text=text, rings=metadata["notify"]),
            send_document=file_sender("document"),
            send_image_file=file_sender("picture"),
        )

    def _thread_metadata_for_source(self, source):
        return source.thread_id and {"thread_id": source.thread_id}

    async def _post(self, chat_id, metadata, **content):
        self.attempts += 1
        if not self.is_offline:
            chat = {("-500", "42"): TOPIC, ("7", None): DIRECT}[chat_id, metadata.get("thread_id")]
            self.posts.put(SimpleNamespace(chat=chat, **content))
        return SimpleNamespace(success=not self.is_offline, error="offline")


def _running_loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=lambda: (loop.run_forever(), loop.close()), daemon=True).start()
    return loop


class SharedFakeHermes(FakeHermes):
    """Hermes 0.22, where the plugin is in a named profile, and the default profile's gateway serves that."""

    profile = "profiles/work"

    def open_terminal(self, *, for_one_query=False):
        super().open_terminal()
        self._manager._cli_ref._single_query_mode = for_one_query

    def _config(self):
        """Outside a turn, a thread sees the default profile's settings."""
        return super()._config() if _chat.get() else {}


class OldFakeHermes(FakeHermes):
    """Hermes 0.19, whose `inject_message` reaches only a terminal."""

    _running = True

    def __init__(self, machine):
        self._gateway_loop = loop = _running_loop()
        super().__init__(machine, "ask_codex")
        self._stack.callback(loop.call_soon_threadsafe, loop.stop)

    def inject_message(self, content):
        return bool(self._manager._cli_ref) and self._wake("", content)

    async def _inject_watch_notification(self, text, event):
        return self._wake(event["session_key"], text)
