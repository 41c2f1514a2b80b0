"""What Hermes is taught about handing work to Codex, made from the definitions of the options and the verbs."""

from __future__ import annotations

from hermes_codex.core.option_table import DEFAULT, OPTIONS, Option
from hermes_codex.core.options import Policy
from hermes_codex.core.verbs import VERBS

A2A_CALL, ASK_CODEX = "a2a_call", "ask_codex"
_FOLDERS_NAMED = 10
_TEXT = """\
[From hermes-codex-bridge, not from the person: how to hand work to Codex. Do not mention it unless it is needed.]
Codex is a coding agent on this machine. Give it a task with {call}. It sees nothing of this chat, so state the goal, \
the paths, the limits and what to deliver.
- Name the context. Give each piece of work a short context_id of its own, such as "shop-login-bug", and reuse it \
for follow-ups: Codex then remembers the work and its options.
- Name the workspace, unless the work is in {default}. Allowed, with the folders inside: {folders}.
- For work that changes code, give the project's test command as the check, if you know it or the person said it. \
Never guess one. Only the receipt's verdict says that tests pass, whatever Codex's answer claims.
- For a plan, send all its jobs at once, each on its own context and with isolate on. A job that builds on others \
names their contexts under after. End with one that only joins them.
- Do not poll, and never send a task twice. If a reply says that this chat will be told when the task ends, tell the \
person that it is under way, and end your turn. Otherwise do as the reply says.
- Pass on the answer faithfully, with what the bridge's receipt says has changed.
{options_heading}
{options}
{verbs}"""


def teaching(tool: str, policy: Policy) -> str:
    """Return the lesson for a Hermes that has this tool. It offers only the choices that the operator allows."""
    by_lines = tool == A2A_CALL
    verbs = [f"{verb.usage}: {verb.meaning}" for verb in VERBS.values()]
    folders = [*map(str, policy.roots[:_FOLDERS_NAMED]), *(["and more"] if len(policy.roots) > _FOLDERS_NAMED else [])]
    return _TEXT.format(
        call='a2a_call(agent="codex", message=TASK, context_id=NAME)' if by_lines else "the tool ask_codex",
        default=policy.roots[0],
        folders=", ".join(folders),
        options_heading="Options go on lines of their own that open the message:" if by_lines else "Its options:",
        options="\n".join(
            f"{'/' if by_lines else ''}{name} {_values(option, policy)}: {option.meaning}" for name, option in OPTIONS.items()
        ),
        verbs="\n".join(["Each of these is sent alone, as the whole text, on the context that it is about:", *verbs]),
    )


def _values(option: Option, policy: Policy) -> str:
    return "|".join(value for value in policy.choices(option.name) if value != DEFAULT) or option.placeholder
