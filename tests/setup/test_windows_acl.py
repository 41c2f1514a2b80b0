"""The state directory admits the user by name, since an elevated terminal's files belong to Administrators."""

import ctypes
import re
import sys

import pytest

from hermes_codex.system import host

_DACL = 4


def access_list_of(path):
    security = ctypes.WinDLL("advapi32")
    descriptor, size, text = ctypes.create_string_buffer(4096), ctypes.c_uint32(), ctypes.c_wchar_p()
    assert security.GetFileSecurityW(str(path), _DACL, descriptor, len(descriptor), ctypes.byref(size))
    assert security.ConvertSecurityDescriptorToStringSecurityDescriptorW(descriptor, 1, _DACL, ctypes.byref(text), None)
    return text.value


@pytest.mark.skipif(sys.platform != "win32", reason="access lists are Windows's")
def test_the_user_has_full_control_and_other_users_have_none(tmp_path):
    from hermes_codex.system.windows import user_sid

    host.make_private_directory(tmp_path / "state")
    admitted = set(re.findall(r"\(A;\w*;FA;;;([\w-]+)\)", listed := access_list_of(tmp_path / "state")))
    assert re.fullmatch(r"S-1-5-21(-\d+){4}", user_sid())
    user = "LA" if user_sid().endswith("-500") else user_sid()  # Windows abbreviates its built-in administrator
    assert (admitted - {"SY", "BA"}, listed.count("(")) == ({user}, len(admitted)), listed
