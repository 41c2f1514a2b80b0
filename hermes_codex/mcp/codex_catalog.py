"""The tools and prompts of `hermes-codex-bridge mcp`, as a model reads about them."""

from __future__ import annotations

from hermes_codex.base.version import PROGRAM
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.verbs import VERBS
from hermes_codex.mcp.catalog import Catalog, Prompt, Tool
from hermes_codex.mcp.schema import object_schema, text_schema

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from hermes_codex.base.files import Json
    from hermes_codex.mcp.catalog import Call

LONGEST_WAIT_MS = 240_000  # Hermes and Codex give up on a tool after 300 s
MAX_TEXT = 500_000

INSTRUCTIONS = (
    "ask_codex hands a task to Codex, a coding agent on this machine, and returns its answer with a measured receipt. "
    "A long task returns an id instead: collect it with wait_for_codex or get_messages, and never ask for it again."
)
ASK = """\
Hand a task or a question to Codex, a coding agent on this machine. It sees nothing of this conversation, so give the \
goal, the paths, the limits and what to deliver. Returns its answer and a receipt of the files and commands, which \
the bridge measured. If the wait ends first, it returns a task_id and the task goes on: call wait_for_codex, and do \
not ask again, or the work is done twice. Never hand back a task that Codex gave you. A text that is only one of \
these acts on the context, and only /review starts an agent: """ + ", ".join(verb.usage for verb in VERBS.values())
WAIT = "Wait for a task that ask_codex started, and return its answer. It is safe to repeat, and runs nothing again."
MESSAGES = """\
Return, without waiting, the answers that finished after their wait was over and have not been collected, those \
asked for in earlier chats too. Also lists the tasks that are still unfinished."""
CANCEL = "Stop a task that ask_codex started. Edits that it has made stay, and the receipt lists them."
STEER = """\
Correct a task that ask_codex started. The same task goes on with the correction, and the reply says whether Codex \
has seen it. If the task has ended, the text becomes the next task."""
PEERS = "Show the agents that can be asked, the bridge's health and queue, and the allowed workspaces and sandbox."
SECOND_OPINION = """\
Get an independent second opinion from Codex on: {subject}

1. Call ask_codex with sandbox "read-only", no context_id, and the project's folder as the workspace. Give it the \
goal, the constraints and the paths. Leave out your own conclusion, so that it forms its own.
2. If you get a task_id, call wait_for_codex until the answer comes.
3. Check its claims against the code. Tell me where you agree, where you differ and why, and what you recommend. \
Change nothing yet."""
BRAINSTORM = """\
Brainstorm with Codex on: {subject}

1. Note three ideas of your own. Without sharing them, call ask_codex with sandbox "read-only", describe the problem \
and its constraints, and ask for five different approaches with the main risk of each.
2. On the context_id that it returns, send your ideas, and ask it to find the weak point in each and combine the best. \
Whenever you get a task_id, call wait_for_codex.
3. Stop after at most three rounds. Give me a ranked shortlist, say whose each idea was, and name what you still \
disagree on. Change nothing yet."""


def codex_catalog(run: Callable[[str, Call], Json], *, allow_threads: bool) -> Catalog:
    """Return the catalog of `ask_codex` and its companions. `run` is given the name of the tool, and the call."""

    def tool(name: str, description: str, schema: Json, **more: object) -> Tool:
        return Tool(name, description, schema, lambda call: run(name, call), **more)

    task = {"task_id": text_schema("The task_id that ask_codex gave.", 128)}
    correction = {"text": text_schema("The correction.", MAX_TEXT)}
    looks = {"readOnlyHint": True}
    tools = [
        tool("ask_codex", ASK, object_schema(_ask_properties(allow_threads), "text")),
        tool("wait_for_codex", WAIT, object_schema(task | {"timeout_ms": _wait()}, "task_id"), annotations=looks),
        tool("get_messages", MESSAGES, object_schema({})),
        tool("cancel_codex", CANCEL, object_schema(task, "task_id")),
        tool("steer_codex", STEER, object_schema(task | correction, "task_id", "text")),
        tool("peers", PEERS, object_schema({}), annotations=looks),
    ]
    prompts = [
        _prompt("second-opinion", "Have Codex review a plan, a change or a claim", "question", SECOND_OPINION),
        _prompt("brainstorm", "Work out ideas with Codex over a few rounds", "topic", BRAINSTORM),
    ]
    return Catalog(PROGRAM, INSTRUCTIONS, tools, prompts)


def _ask_properties(allow_threads: bool) -> Json:
    properties = {
        "text": text_schema("The task, with all that Codex needs to do it.", MAX_TEXT),
        "context_id": text_schema(
            "Names a conversation; the same id continues it. Left out, a new one starts and the reply gives its id.",
            200,
        ),
        "wait_ms": _wait(),
    }
    for name, option in OPTIONS.items():
        rule = {"type": "string", "enum": list(option.choices), "description": option.meaning}
        usual = f" The usual ones: {', '.join(option.choices)}." if option.is_open else ""
        properties[name] = rule if option.choices and not usual else text_schema(option.meaning + usual, 4096)
        if option.is_list:
            properties[name] = {"type": "array", "items": {"type": "string"}, "description": option.meaning}
    thread = text_schema(
        "Put the text into this Codex thread, which a person has open, instead of starting a task. It runs with that "
        "thread's own folder and permissions, so leave out context_id and the options.",
        36,
    )
    return properties | ({"thread_id": thread} if allow_threads else {})


def _wait() -> Json:
    description = f"Milliseconds to wait for the answer; 0 returns at once. More than {LONGEST_WAIT_MS} counts as that."
    return {"type": "integer", "minimum": 0, "default": LONGEST_WAIT_MS, "description": description}


def _prompt(name: str, description: str, argument: str, template: str) -> Prompt:
    rule = {"type": "string", "description": f"The {argument}. Left out, it is what the conversation is about."}

    def render(arguments: Json) -> str:
        return template.format(subject=arguments.get(argument, "").strip() or "what we are working on now")

    return Prompt(name, description, object_schema({argument: rule}), render)
