"""The manual against the code."""

import ast
import re

import pytest

from hermes_codex.cli.main import COMMANDS, main
from hermes_codex.core.option_table import OPTIONS
from hermes_codex.core.options import AGENTS, Options, Policy
from hermes_codex.core.teaching import A2A_CALL, teaching
from hermes_codex.core.verbs import VERBS, help_text
from tests.support.environment import ROOT

PAGES = [ROOT / "README.md", ROOT / "SECURITY.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAG = re.compile(r"--[a-z][a-z-]*")
VARIABLE = re.compile(r"(?:HERMES|A2A|INBOUND|WS|OTEL|CODEX|CLAUDE|NO)_[A-Z0-9_]+")
EVERYWHERE = {"--help", "--version", "--state-dir"}
# Settings of Hermes, Codex and Claude Code that we check, set or clear for them.
THEIRS = re.compile(
    r"A2A_(BEARER_TOKEN|PEER_TOKENS|PORT|REPLY_TIMEOUT)|HERMES_YOLO_MODE|CODEX_API_KEY|CLAUDE_(CODE|PROJECT)_.*"
    r"|HERMES_(SESSION|CRON_AUTO_DELIVER)_|CLAUDE_ENV_FILE|CLAUDE_BASH_.*|CODEX_CI|NO_PROXY"
)


def table_rows(page, heading):
    section = (ROOT / "docs" / page).read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    rows = (re.split(r"(?<!\\)\|", line)[1:-1] for line in section.splitlines() if re.match(r"\| \[?`", line))
    return [[cell.replace("\\|", "|") for cell in row] for row in rows]


def flags_of(command, capsys):
    with pytest.raises(SystemExit):
        main([*filter(None, [command]), "--help"])
    options = capsys.readouterr().out.partition("\noptions:\n")[2].partition("\n\n")[0]
    spellings = (re.split(r"\s{2,}", line.strip())[0] for line in options.splitlines() if line.startswith("  -"))
    return set(FLAG.findall(" ".join(spellings))) - EVERYWHERE


def test_the_documented_flags_are_those_of_the_code(capsys):
    bridge = {
        flag for row in table_rows("configuration.md", "The bridge") for flag in FLAG.findall(row[0])
    } - EVERYWHERE
    documented = {
        row[0].split("`")[1]: set(FLAG.findall(row[1])) for row in table_rows("configuration.md", "The commands")
    }

    assert documented | {"": bridge, "start": bridge | documented["start"]} == {
        name: flags_of(name, capsys) for name in ("", *COMMANDS)
    }


def test_the_documented_variables_are_those_of_the_code():
    cells = [row[1] for row in table_rows("configuration.md", "The bridge")]
    cells += [row[0] for row in table_rows("configuration.md", "Other variables") + table_rows("mcp.md", "Variables")]
    nodes = (node for path in (ROOT / "hermes_codex").rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes())))
    texts = {node.value for node in nodes if isinstance(node, ast.Constant) and isinstance(node.value, str)}

    in_code = {text for text in texts if VARIABLE.fullmatch(text) and not THEIRS.fullmatch(text)}
    assert set(VARIABLE.findall(" ".join(cells))) == in_code | {f"{agent.upper()}_CLI_PATH" for agent in AGENTS}


def test_one_table_the_help_and_the_lesson_have_each_option_and_message_of_the_code(machine):
    options = [f"/{name} {option.placeholder}" for name, option in OPTIONS.items()]
    messages = [verb.usage for verb in VERBS.values()]
    rows = [(row[0].strip(" `"), row[1].strip()) for row in table_rows("delegating.md", "Options and messages")]
    lesson = teaching(A2A_CALL, Policy(Options(str(machine.workspace), "workspace-write")))

    assert rows == [(one, "Option") for one in options] + [(one, "Message") for one in messages]
    assert re.findall(r"^(/.*?):", help_text(), re.MULTILINE) == options + messages
    assert re.findall(r"^/(\w+)", lesson, re.MULTILINE) == [*OPTIONS, *VERBS]


def test_every_module_that_the_guides_name_exists():
    guides = "".join(
        (ROOT / "docs" / page).read_text(encoding="utf-8") for page in ("architecture.md", "contributing.md")
    )
    package = ROOT / "hermes_codex"
    folders = {path.parent.name for path in package.glob("*/__init__.py")}
    named = {name for name, top in re.findall(r"`((\w+)/[\w/]*)(?:\.py)?`", guides) if top in folders}

    assert (
        named
        and [name for name in named if not (package / name).is_dir() and not (package / f"{name}.py").exists()] == []
    )
    assert [folder for folder in folders if f"`{folder}`" not in guides] == []


def test_every_link_leads_somewhere_and_the_readme_leads_to_every_page():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            linked = page.parent / target if target else page
            assert linked.exists(), f"{page.name}: {target}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.MULTILINE)
                anchors = {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}
                assert anchor in anchors, f"{page.name}: {target}#{anchor}"
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"{page.name})" not in readme] == []


def test_the_chinese_readme_has_the_commands_and_links_of_the_english_one():
    def essentials(page):
        text = page.read_text(encoding="utf-8")
        blocks = [re.sub(r" +#.*", "", block) for block in re.findall(r"(?s)```.*?```", text)]
        links = [(page.parent / target).resolve() for target in re.findall(r"\]\(([^)]+)\)", text)]
        return blocks, [link for link in links if not link.name.startswith("README")]

    assert essentials(ROOT / "docs" / "README.zh-CN.md") == essentials(ROOT / "README.md")
