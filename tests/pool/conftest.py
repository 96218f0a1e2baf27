import pytest

from tests.support.devices import Device
from tests.support.remotes import (  # noqa: F401
    git_url,
    minio_server,
    minio_url,
    moto_server,
    moto_url,
    remote_url,
    treedx,
    treedx_url,
)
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
def team(member, git_url):  # noqa: F811
    return member("laptop", git_url), member("desktop", git_url)
