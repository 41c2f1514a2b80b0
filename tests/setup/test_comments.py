"""A person's comments in Hermes's config.yaml outlast `install` and `uninstall`."""

import pytest

from hermes_codex.base.errors import SetupError
from hermes_codex.setup.agents import hermes_comments, hermes_config
from hermes_codex.setup.formats.yaml_comments import comments_in, with_comments

MINE = """\
# My Hermes
model: mine  # the cheap one
platforms:
  # off in the holidays
  telegram:
    enabled: true
platform_toolsets:
  a2a:
    - clarify  # it asks too much
    - web
  telegram:  # the phone
    # - browser
    - web  # 搜索
# the end
"""
# Each is a person's text, what PyYAML writes for it with a change or two, and the two together.
REWRITES = {
    "indented further": (
        "# top\n\na:   # why\n    b: 'x'  # mine\n    # c: 1\n    d: [1, 2] # two\n\n# on e\ne: 1\n# end\n",
        "a:\n  b: x\n  d:\n    - 1\n    - 2\nnew: 1\ne: 1\n\n# Hermes's own\n",
        "# top\n\na:   # why\n  b: x  # mine\n  # c: 1\n  d: # two\n    - 1\n    - 2\nnew: 1\n\n# on e\ne: 1\n# end\n",
    ),
    "a list that was sorted, and lost an item": (
        'k: 1\nl:\n- "web" # w\n- gone # g\n# before t\n- t\n',
        "k: 1\nl:\n  - a2a\n  - t\n  - web\n",
        "k: 1\n# g\nl:\n  - a2a\n  # before t\n  - t\n  - web # w\n",
    ),
    "a list of mappings": (
        "l:\n  - n: a # first\n    u: 1\n  - n: b\n    u: 2 # second\n",
        "l:\n- n: a\n  u: 1\n- n: b\n  u: 2\n",
        "l:\n- n: a # first\n  u: 1\n- n: b\n  u: 2 # second\n",
    ),
    "text that only looks like a comment": (
        'a: "x # no" # yes\nb: http://h/#no\nc: | # head\n  # no\n  d: e\nf: it\'s # mine\n',
        "a: 'x # no'\nb: http://h/#no\nc: '# no\n\n  d: e\n\n  '\nf: it's\n",
        "a: 'x # no' # yes\nb: http://h/#no\n# head\nc: '# no\n\n  d: e\n\n  '\nf: it's # mine\n",
    ),
    "a long value that was folded": (
        "k: 1\na: one two three # mine\n",
        "k: 1\na: one two\n  three\n",
        "k: 1\n# mine\na: one two\n  three\n",
    ),
    "after a block of text": (
        "a: x\n\n      # deep\nb: 1\n",
        "a: |+\n  x\nb: 1\n",
        "a: |+\n  x\n# deep\nb: 1\n",
    ),
    "inside brackets": (
        "k: 1\na: [\n  x, # one\n  'y]' # two\n]\n",
        "k: 1\na:\n  - x\n  - y]\n",
        "k: 1\n# one\n# two\na:\n  - x\n  - y]\n",
    ),
    "a section that is gone": ("a: 1\n# on b\nb:\n  c: 1 # on c\n", "a: 1\n", "a: 1\n# on b\n# on c\n"),
    "BOM, CRLF and a document mark": (
        "\ufeff# top\r\n---\r\na: 1 # one\r\n# end",
        "a: 1\r\nb: 2\r\n",
        "# top\r\na: 1 # one\r\nb: 2\r\n# end\r\n",
    ),
    "nothing but comments": ("# a: 1\n", "b: 2\n", "b: 2\n# a: 1\n"),
}


def connect(computer):
    hermes_config.connect(changes := computer.changes(), computer.ask_hermes(), computer.plan(), "token", "", 0)
    return changes


def text_of(computer):
    return computer.hermes_config.read_text(encoding="utf-8")


@pytest.mark.parametrize("case", REWRITES)
def test_each_comment_goes_back_to_its_place(case):
    earlier, rewritten, together = REWRITES[case]
    assert with_comments(rewritten, earlier) == together
    assert comments_in(together) == comments_in(earlier)


@pytest.mark.parametrize("saved", [MINE, "\ufeff" + MINE.replace("\n", "\r\n")], ids=["plain", "BOM and CRLF"])
def test_they_outlast_an_install_and_an_uninstall_after_an_edit(computer, each_hermes, saved):
    computer.hermes_config.write_bytes(saved.encode())
    connect(computer)
    assert comments_in(text_of(computer)) == comments_in(MINE)
    for line in ("model: mine  # the cheap one\n", "  # off in the holidays\n  telegram:\n", "    - web  # 搜索\n"):
        assert line in text_of(computer)
    assert (connect(computer).count, computer.hermes_settings()["plugins"]["enabled"]) == (0, ["codex_bridge"])

    computer.hermes_config.write_text(text_of(computer) + "later: 1  # mine too\n", encoding="utf-8")
    assert computer.run("uninstall").returncode == 0
    assert comments_in(text_of(computer)) == comments_in(MINE + "# mine too")
    assert (computer.hermes_settings()["later"], "codex" in text_of(computer)) == (1, False)


def test_a_file_that_nobody_has_edited_since_gets_its_bytes_back(computer, each_hermes):
    computer.hermes_config.write_bytes(MINE.encode())
    connect(computer)
    assert (computer.run("uninstall").returncode, computer.hermes_config.read_bytes()) == (0, MINE.encode())


def test_they_outlast_an_install_that_fails_halfway(computer):
    computer.use_hermes("0.19")
    (computer.hermes_home / "no-mcp").touch()
    computer.hermes_config.write_bytes(MINE.encode())
    with pytest.raises(SetupError, match="did not add the MCP server"):
        connect(computer)
    assert ("webhook" in text_of(computer), comments_in(text_of(computer))) == (True, comments_in(MINE))


@pytest.mark.parametrize("fault", [("model: mine", "model: other"), ("model: mine", "oops")])
def test_a_text_that_hermes_reads_differently_is_not_written_and_the_backup_is_named(computer, monkeypatch, fault):
    computer.use_hermes("0.20")
    computer.hermes_config.write_bytes(MINE.encode())
    monkeypatch.setattr(hermes_comments, "with_comments", lambda *texts: with_comments(*texts).replace(*fault))
    changes = connect(computer)
    assert (computer.hermes_settings()["model"], "#" in text_of(computer)) == ("mine", False)
    backup = changes.record.files[str(computer.hermes_config)].original
    assert [line for line in computer.said if "could not put them back" in line and backup in line]
