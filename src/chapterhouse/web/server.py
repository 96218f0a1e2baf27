"""Listens on loopback, and nowhere else."""

import secrets
import socket

import uvicorn

from chapterhouse.base.errors import ChapterhouseError
from chapterhouse.web.app import application
from chapterhouse.web.guard import Guard
from chapterhouse.workspace.api import Workspace


class Server:
    """Its address takes connections from the start, and `run` answers them. Port 0 is any free one."""

    def __init__(self, workspace: Workspace, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            hint = "Name another with --port, or leave that out for a free one."
            raise ChapterhouseError(f"Cannot listen on port {port}: {error.strerror}.", hint) from error
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a page's end waits 40 ms
        port = self._socket.getsockname()[1]
        token, form_key = secrets.token_urlsafe(24), secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{port}/?token={token}"
        config = uvicorn.Config(
            Guard(application(workspace, form_key), port, token, form_key),
            log_level="error",
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=2,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        """Serve until `stop` or a signal."""
        with self._socket:
            self._server.run([self._socket])

    def stop(self) -> None:
        self._server.should_exit = True
