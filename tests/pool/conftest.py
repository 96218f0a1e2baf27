import pytest

from tests.support.devices import Device
from tests.support.store import chapters


@pytest.fixture
def member(home):
    """Makes a device whose workspace is linked to the pool at a URL."""

    def make(name, url=None, **options):
        device = Device(home / name).use()
        chapters("config", "pool.name", name)
        if url:
            device.ws.pool.link(url, **options)
        return device

    return make


@pytest.fixture
def team(member, git_url):
    return member("laptop", git_url), member("desktop", git_url)
