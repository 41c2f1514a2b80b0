"""Which changed files decide what a check runs."""

import pytest

from hermes_codex.core.deciding_files import deciding_among

FILES = {
    "package.json": '{"main": "index.js", "scripts": {"test": "sh tools/all.sh && eslint index.js", "x": "a \\"}\\""}}',
    "tools/all.sh": "cd tools\nnode -r ./hook runner.js ../lib/code.js\n",
    "outer.sh": 'if ! "$(dirname "$0")/inner.sh"; then exit 1; fi\n',
    "all.py": 'import subprocess, src.contest\nsubprocess.run(["sh", "more.sh"])\n',
    "Makefile": "test:\n\t@./scripts/ci\n",
}
CODE = ["index.js", "lib/code.js", "src/shop/latest.py", "src/contest.py", "README.md", "src/testing.py"]


@pytest.mark.parametrize(
    ("command", "deciding"),
    [
        (
            "pytest -q",
            ["tests/data/x.json", "src/test_a.py", "a_test.py", "conftest.py", "pyproject.toml", "pytest.ini"],
        ),
        ("python -m pytest", ["pytest.py", "pytest/__main__.py", "sitecustomize.py", "src/pluggy.py"]),
        ("pytest -p helpers.quiet -c ci.cfg", ["helpers/quiet.py", "ci.cfg"]),
        ("npm test", ["package.json", "tools/all.sh", "tools/runner.js", "tools/hook.js", "lib/a.spec.ts", ".npmrc"]),
        ("make test && ruff check src/shop/latest.py", ["Makefile", "scripts/ci"]),
        ("timeout 5m bash -o pipefail outer.sh", ["outer.sh", "inner.sh"]),
        ("uv run --with x python -W error all.py src/contest.py", ["all.py", "more.sh"]),
        (
            "cross-env A=1 node run.js && pytest checks && python -m verify",
            ["run.js", "checks/a.py", "verify/__main__.py"],
        ),
        ("grep -q done README.md && test -f index.js && python -m mypy src/contest.py", []),
        ("CI=1 ./check.sh", ["check.sh", "x_test.go", "Cargo.toml", ".cargo/config.toml"]),
    ],
)
def test_tests_their_settings_and_the_scripts_behind_the_command_count_and_the_code_does_not(command, deciding):
    assert deciding_among([*CODE, *deciding], command, lambda path: FILES.get(path, "")) == sorted(deciding)
