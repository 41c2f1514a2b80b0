import os

import pytest

from hermes_codex.a2a.signing import Signer
from hermes_codex.base.errors import SetupError
from hermes_codex.base.system import programs
from hermes_codex.executors import launcher


def make(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return path


@pytest.mark.parametrize("nesting", ["", "@openai/codex/node_modules"])
def test_the_native_program_behind_an_npm_shim_is_preferred(tmp_path, nesting):
    shim = make(tmp_path / "npm dir" / "codex.cmd")
    package = shim.parent / "node_modules" / nesting / "@openai" / "codex-win32-x64"
    native = make(package / "vendor" / "x86_64-pc-windows-msvc" / "bin" / "codex.exe")

    assert launcher.find_program("codex", str(shim), {}) == native


def test_the_windows_apps_working_copy_is_found_at_each_run(tmp_path):
    sealed = make(tmp_path / "WindowsApps" / "OpenAI.Codex_1" / f"codex{programs.SUFFIXES[0]}")
    environ = {"PATH": str(sealed.parent), "LOCALAPPDATA": str(tmp_path)}
    with pytest.raises(SetupError, match=r"Store app.*npm install"):
        launcher.find_program("codex", "", environ)

    old, new = (make(tmp_path / "OpenAI" / "Codex" / "bin" / name / "codex.exe") for name in ("f00d", "beef"))
    os.utime(old.parent, (1, 1))
    gone = old.parent.with_name("dead") / "codex.exe"
    assert {launcher.find_program("codex", str(given), environ) for given in ("", sealed, old, gone)} == {new}

    from_npm = make(tmp_path / "npm" / sealed.name)
    assert (
        launcher.find_program("codex", "", environ | {"PATH": f"{sealed.parent}{os.pathsep}{from_npm.parent}"})
        == from_npm
    )
    for named in ("codex-nightly", tmp_path / "mine" / "codex.exe"):
        with pytest.raises(SetupError):
            launcher.find_program("codex", str(named), environ)


def test_a_shim_is_never_given_what_cmd_exe_would_act_on(tmp_path):
    with pytest.raises(SetupError, match="R&D"):
        programs.command_for(tmp_path / "codex.cmd", ["-C", "C:\\R&D"])
    assert programs.command_for(tmp_path / "codex.exe", ["C:\\R&D"])[0][1] == "C:\\R&D"


def test_a_program_in_the_current_folder_is_not_taken_for_codex(tmp_path, monkeypatch):
    make(tmp_path / "codex"), make(tmp_path / "codex.exe")
    monkeypatch.chdir(tmp_path)

    with pytest.raises(SetupError, match="was not found"):
        launcher.find_program("codex", "", {"PATH": f".{os.pathsep}"})


def test_an_openssl_in_the_current_folder_is_never_run(tmp_path, monkeypatch):
    for name in ("openssl", "openssl.exe"):
        (tmp_path / name).touch(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.curdir)

    with pytest.raises(SetupError, match="needs the openssl program on PATH"):
        Signer(tmp_path / "card.pem")
