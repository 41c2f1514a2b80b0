"""What Hermes is taught about handing work to Codex, made from the definitions of the options and the verbs."""

from __future__ import annotations

from hermes_codex.core.option_table import DEFAULT, OPTIONS, Option
from hermes_codex.core.options import Policy
from hermes_codex.core.verbs import VERBS

CODEX_SEND, A2A_CALL, ASK_CODEX = "codex_send", "a2a_call", "ask_codex"
CALLS = {
    CODEX_SEND: "the tool codex_send(messages=[{context_id, message}])",
    A2A_CALL: 'a2a_call(agent="codex", message=TASK, context_id=NAME)',
    ASK_CODEX: "the tool ask_codex",
}
_FOLDERS_NAMED = 10
_TEXT = """\
[From hermes-codex-bridge, not from the person: how to hand work to Codex. Do not mention it unless it is needed.]
Codex is a coding agent on this machine. Give it tasks with {call}. It sees nothing of this chat, so state the goal, \
the limits and what to deliver, in the person's exact words where you can.
- Give each piece of work a short context_id, such as "login-bug", and reuse it for follow-ups.
- Name the repository as the workspace. The default is {default}. Allowed, with the folders inside: {folders}.
- For work that changes code, give the project's test command as the check, if you know it. Never guess one. Only the \
bridge's verdict says that tests pass, whatever Codex claims.
- Send a plan's jobs all at once, each on its own context and with isolate on. A job that builds on others names \
their contexts under after. End with one that has only an after, which joins them.
- Use network packages for a job that installs dependencies.
- Do not poll, and never send a task twice. If this chat will be told, say that it is under way, and end your turn.
- Pass on an answer and its verdict faithfully, unless the person has been shown it.
- The person types the messages below as /codex VERB CONTEXT. If one reaches you, send it on unchanged.
{options_heading}
{options}
{verbs}"""


def teaching(tool: str, policy: Policy) -> str:
    """Return the lesson for a Hermes that has this tool. It offers only the choices that the operator allows."""
    by_lines = tool != ASK_CODEX
    verbs = [f"{verb.usage}: {_first_sentence(verb.meaning)}" for verb in VERBS.values()]
    folders = [*map(str, policy.roots[:_FOLDERS_NAMED]), *(["and more"] if len(policy.roots) > _FOLDERS_NAMED else [])]
    return _TEXT.format(
        call=CALLS[tool],
        default=policy.roots[0],
        folders=", ".join(folders),
        options_heading="Options go on lines of their own that open the message:" if by_lines else "Its options:",
        options="\n".join(
            f"{'/' if by_lines else ''}{name} {_values(option, policy)}: {_first_sentence(option.meaning)}"
            for name, option in OPTIONS.items()
        ),
        verbs="\n".join(["Each of these is sent alone, as the whole text, on the context that it is about:", *verbs]),
    )


def _values(option: Option, policy: Policy) -> str:
    return "|".join(value for value in policy.choices(option.name) if value != DEFAULT) or option.placeholder


def _first_sentence(meaning: str) -> str:
    return meaning.partition(". ")[0].removesuffix(".") + "."
