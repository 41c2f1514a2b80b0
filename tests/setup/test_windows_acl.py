"""The state directory admits the user by name, since an elevated terminal's files belong to Administrators."""

import ctypes
import re
import sys

import pytest

from hermes_codex.base.system import host

_DACL = 4


def admitted_by(descriptor):
    """Each account in a security descriptor's list, with its rights."""
    text, convert = ctypes.c_wchar_p(), ctypes.WinDLL("advapi32").ConvertSecurityDescriptorToStringSecurityDescriptorW
    assert convert(descriptor, 1, _DACL, ctypes.byref(text), None)
    return {account: rights for rights, account in re.findall(r"\(A;\w*;(\w+);;;([\w-]+)\)", text.value)}


@pytest.mark.skipif(sys.platform != "win32", reason="access lists are Windows's")
def test_the_user_has_full_control_and_other_users_have_none(tmp_path, monkeypatch):
    from hermes_codex.base.system import windows

    security, given = windows._library("advapi32"), []
    set_security = security.SetFileSecurityW

    def watched(path, parts, descriptor):  # Wine stores no list, and makes one up when it is asked
        given.append(admitted_by(descriptor))
        return set_security(path, parts, descriptor)

    monkeypatch.setattr(security, "SetFileSecurityW", watched)
    host.make_private_directory(tmp_path / "state")
    stored, size = ctypes.create_string_buffer(4096), ctypes.c_uint32()
    assert security.GetFileSecurityW(str(tmp_path / "state"), _DACL, stored, len(stored), ctypes.byref(size))

    (user,) = admitted_by(stored).keys() - {"SY", "BA"}
    assert given == [{user: "FA", "SY": "FA", "BA": "FA"}]
    assert user in (windows.user_sid(), "LA")  # Windows abbreviates its built-in administrator
