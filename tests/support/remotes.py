"""Fresh, empty remotes of every kind, on loopback and with dummy credentials in the environment.

`remote_url` runs a test once for each kind; `git_url`, `moto_url`, `minio_url` and `treedx_url` give one kind.
To choose some: `@pytest.mark.parametrize("remote_url", ["git", "minio"], indirect=True)`.
"""

import os
import socket
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

import pytest

from tests.support.git_server import bare
from tests.support.programs import need
from tests.support.treedx_double import TOKEN, TreeDx

KINDS = ("git", "moto", "minio", "treedx")
KEY, SECRET = "dummy-access-key", "dummy/secret+key"
BUCKET = "team"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class S3Server:
    """A server with one bucket, and a second client by which tests look at it and damage it."""

    def __init__(self, endpoint):
        self.endpoint = endpoint

    def new_url(self):
        return f"s3://{BUCKET}/{uuid.uuid4().hex}?endpoint={self.endpoint}"

    def objects(self, url, branch="main"):
        from obstore.store import S3Store

        prefix = f"{url.partition('?')[0].split('/', 3)[3]}/{branch}"
        places = dict.fromkeys(["endpoint", "metadata_endpoint"], self.endpoint)
        keys = {"access_key_id": KEY, "secret_access_key": SECRET}
        return S3Store(BUCKET, prefix=prefix, client_options={"allow_http": True}, **places, **keys)


def _make_bucket(endpoint):
    """False while the server is starting. obstore makes no buckets, so botocore signs the request."""
    import httpx
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    request = AWSRequest("PUT", f"{endpoint}/{BUCKET}")
    S3SigV4Auth(Credentials(KEY, SECRET), "s3", "us-east-1").add_auth(request)
    try:
        return httpx.put(request.url, headers=dict(request.headers), trust_env=False).status_code in (200, 409)
    except httpx.TransportError:
        return False


@contextmanager
def _serving(command, port, folder, **variables):
    endpoint, log = f"http://127.0.0.1:{port}", folder / "server.log"
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "MINIO_"))}
    environment |= {"HOME": str(folder), "AWS_EC2_METADATA_DISABLED": "true", **variables}
    with log.open("wb") as output, subprocess.Popen(command, env=environment, stdout=output, stderr=output) as server:
        try:
            give_up = time.monotonic() + 180
            while not _make_bucket(endpoint):
                assert server.poll() is None and time.monotonic() < give_up, log.read_text()
                time.sleep(0.1)
            yield S3Server(endpoint)
        finally:
            server.kill()


# moto checks a condition and then writes, so only one request at a time makes that as atomic as it is in S3.
_MOTO = """
import sys
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import run_simple
run_simple("127.0.0.1", int(sys.argv[1]), DomainDispatcherApplication(create_backend_app), threaded=False)
"""


@pytest.fixture(scope="session")
def moto_server(tmp_path_factory):
    port = free_port()
    with _serving([sys.executable, "-c", _MOTO, str(port)], port, tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture(scope="session")
def minio_server(tmp_path_factory):
    port, folder = free_port(), tmp_path_factory.mktemp("minio")
    command = [need("minio"), "server", folder / "data", "--address", f"127.0.0.1:{port}", "--quiet"]
    quiet = dict.fromkeys(["MINIO_UPDATE", "MINIO_CALLHOME_ENABLE", "MINIO_BROWSER"], "off")
    with _serving(command, port, folder, MINIO_ROOT_USER=KEY, MINIO_ROOT_PASSWORD=SECRET, **quiet) as server:
        yield server


def _s3_url(server, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_METADATA_ENDPOINT", server.endpoint)
    return server.new_url()


@pytest.fixture
def git_url(tmp_path):
    return str(bare(tmp_path.resolve() / "server" / "team.git"))


@pytest.fixture
def moto_url(moto_server, monkeypatch):
    return _s3_url(moto_server, monkeypatch)


@pytest.fixture
def minio_url(minio_server, monkeypatch):
    return _s3_url(minio_server, monkeypatch)


@pytest.fixture
def treedx_server():
    with TreeDx() as server:
        yield server


@pytest.fixture
def treedx_url(treedx_server, monkeypatch):
    monkeypatch.setenv("TREEDX_TOKEN", TOKEN)
    return treedx_server.url


@pytest.fixture(params=KINDS)
def remote_url(request):
    return request.getfixturevalue(f"{request.param}_url")
