import contextlib

import pytest

from tests.support.protocol import running_sidecar


@pytest.fixture
def start(machine):
    """Starts a sidecar with these flags."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **named: stack.enter_context(running_sidecar(machine, *flags, **named))
