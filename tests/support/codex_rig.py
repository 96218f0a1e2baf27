"""The real Codex CLI, talking to nothing but a scripted model on loopback."""

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

import tomlkit

from tests.support.model_server import ScriptedModel, event
from tests.support.programs import need

_FEATURES_THAT_CALL_OUT = (
    "daemon_auto_start",
    "daemon_updates",
    "in_app_updates",
    "plugins",
    "remote_plugin",
    "apps",
    "api_key_model_discovery",
    "unbounded_connection_retries",
    "enable_request_compression",
)


def shell(command):
    """A step that runs one shell command."""
    return {"calls": [("exec_command", {"cmd": command, "login": False})]}


class CodexModel(ScriptedModel):
    """A step with a large "tokens" makes Codex compact. A call is `(name, arguments[, namespace])`."""

    route = "/responses"

    def describe(self, body, headers):
        prompts, replies, replying = [], 0, False
        for item in reversed(body["input"]):
            ours = item.get("role") == "assistant" or item.get("type") in ("function_call", "reasoning")
            replies += ours and not replying
            replying = ours
            if item.get("role") == "user":
                prompts[:0] = [(block["text"], replies) for block in item["content"] if "text" in block]
        return {
            "body": body,
            "session": headers.get("thread-id") or body.get("prompt_cache_key"),
            "compaction": bool(prompts) and "CHECKPOINT COMPACTION" in prompts[-1][0],
            "prompts": prompts,
        }

    def stream(self, step, tokens):
        number = next(self.ids)
        items = []
        if step.get("think"):
            items.append({"type": "reasoning", "summary": [{"type": "summary_text", "text": step["think"]}]})
        if step.get("text"):
            items.append(
                {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": step["text"]}]}
            )
        for name, arguments, *namespace in step.get("calls", []):
            call = {"type": "function_call", "call_id": f"call_{next(self.ids)}", "name": name}
            items.append(
                {**call, "arguments": json.dumps(arguments), **({"namespace": namespace[0]} if namespace else {})}
            )
        yield event("response.created", response={"id": f"resp_{number}"})
        for index, item in enumerate(items):
            yield event("response.output_item.done", item={"id": f"item_{number}_{index}", **item})
        usage = {"input_tokens": tokens, "output_tokens": 20, "total_tokens": tokens + 20}
        yield event("response.completed", response={"id": f"resp_{number}", "usage": usage})


class Run(NamedTuple):
    thread: str
    events: list
    stderr: str


class Codex:
    """One installation. `config` is added to config.toml, table by table; `home` defaults to `$CODEX_HOME`."""

    def __init__(self, model, home=None, *, config=None, env=None):
        self.program = need("codex")
        self.model = model
        self.home = Path(home or os.environ["CODEX_HOME"])
        self.env = env or {}
        settings = {
            "model": "gpt-5.1-codex",
            "model_provider": "scripted",
            "check_for_update_on_startup": False,
            "web_search": "disabled",
            "cli_auth_credentials_store": "file",
            "mcp_oauth_credentials_store": "file",
            "chatgpt_base_url": f"{model.url}/chatgpt/",
            "approval_policy": "never",
            "sandbox_mode": "danger-full-access",  # containers often lack what its sandbox needs
            "model_auto_compact_token_limit": 100_000,
            "analytics": {"enabled": False},
            "feedback": {"enabled": False},
            "otel": {"exporter": "none", "trace_exporter": "none", "metrics_exporter": "none"},
            "model_providers": {
                "scripted": {
                    "name": "scripted",
                    "base_url": f"{model.url}/v1",
                    "wire_api": "responses",
                    "request_max_retries": 0,
                    "stream_max_retries": 0,
                }
            },
            "features": dict.fromkeys(_FEATURES_THAT_CALL_OUT, False),
        }
        for key, value in (config or {}).items():
            settings[key] = {**settings.get(key, {}), **value} if isinstance(value, dict) else value
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "config.toml").write_text(tomlkit.dumps(settings))

    def command(self, cwd, *arguments, stdin=""):
        """Run `codex` with any arguments, and return the finished process."""
        return subprocess.run(
            [self.program, *map(str, arguments)],
            cwd=cwd,
            env={**os.environ, "CODEX_HOME": str(self.home), **self.env},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=180,
        )

    def exec(self, cwd, *arguments):
        done = self.command(cwd, "exec", "--json", "--skip-git-repo-check", "-C", cwd, *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
        events = [json.loads(line) for line in done.stdout.splitlines()]
        return Run(events[0]["thread_id"], events, done.stderr)

    def start(self, cwd, prompt):
        return self.exec(cwd, prompt)

    def resume(self, cwd, thread, prompt):
        return self.exec(cwd, "resume", thread, prompt)

    def fork(self, cwd, thread, prompt):
        return self.exec(cwd, "fork", thread, prompt)
