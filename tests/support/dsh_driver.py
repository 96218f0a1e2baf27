"""Does in a running dsh what only its user interface can: slash commands, answers to questions, the web profile."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.support.dsh_rig import OFFLINE


class Driver:
    """Pass `rows` to dsh. Then each request of dsh_driver.mjs is a method."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        plugin = {"id": "driver", "name": str(Path(__file__).with_suffix(".mjs")), "config": {"folder": str(folder)}}
        self.rows = [{"insert": [plugin]}]

    def __getattr__(self, name):
        def request(**fields):
            (self.folder / "request.tmp").write_text(json.dumps([name, fields]))
            (self.folder / "request.tmp").rename(self.folder / "request")
            deadline = time.monotonic() + 120
            while not (self.folder / "reply").exists():
                assert time.monotonic() < deadline, f"dsh did not answer {name}"
                time.sleep(0.02)
            reply = json.loads((self.folder / "reply").read_text(encoding="utf-8"))
            (self.folder / "reply").unlink()
            assert "error" not in reply, reply["error"]
            return reply.get("value")

        return request

    @contextmanager
    def web(self, model, cwd):
        """dsh's web profile, on a free port of loopback."""
        (self.folder / "patch.yml").write_text(json.dumps([*OFFLINE, *self.rows]))
        program = [Path(sys.executable).with_name("dsh"), "--profile", "web", "--patch", self.folder / "patch.yml"]
        scripted = {"DEEPSEEK_BASE_URL": model.url, "DEEPSEEK_API_KEY": "scripted"}
        switches = {"DSH_TELEMETRY_DISABLED": "1", "DSH_PERMISSION_MODE": "danger-full-access"}
        command = [*program, "--host", "127.0.0.1", "--port", "0", "--no-open"]
        with subprocess.Popen(command, cwd=cwd, env={**os.environ, **scripted, **switches}) as process:
            try:
                yield
            finally:
                process.terminate()
