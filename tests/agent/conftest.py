import time

import pytest

from tests.support import dsh_rig
from tests.support.store import chapters


@pytest.fixture
def eventually():
    """Waits for detached work, and returns the first true result."""

    def wait(check):
        deadline = time.monotonic() + 90
        while not (result := check()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)
        return result

    return wait


@pytest.fixture
def model():
    with dsh_rig.DshModel() as scripted:
        yield scripted


@pytest.fixture
def dsh(model):
    """The real dsh, wired by `init`."""
    rig = dsh_rig.Dsh(model)
    chapters("init", "--host", "dsh", "--yes")
    return rig
