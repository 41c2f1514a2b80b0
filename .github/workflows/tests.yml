name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  suite:
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest, ubuntu-latest]
        python: ["3.10", "3.13"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: python scripts/test.py
      - name: The scripts, under PowerShell 7
        run: python scripts/test.py tests/real/test_powershell.py
      - name: The scripts, under Windows PowerShell 5.1
        if: runner.os == 'Windows'
        env:
          POWERSHELL_BIN: powershell
        run: python scripts/test.py tests/real/test_powershell.py

  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install ruff mypy
      - run: ruff check && ruff format --check
      - run: mypy && mypy --platform win32 && mypy --platform darwin
      - run: shellcheck -x scripts/*.sh
