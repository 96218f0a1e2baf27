"""The hook and MCP entries, whose shape Claude Code and Codex share."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Any

from chapterhouse.agent.hook import JOBS
from chapterhouse.agent.wiring.edits import PYTHON, put

SERVER = "chapterhouse"
_HOST_HOMES = ("DSH_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME")


def is_ours(hook: dict[str, Any]) -> bool:
    return " -m chapterhouse hook " in hook.get("command", "")


def set_hooks(document: dict[str, Any], host: str, home: Path, install: bool) -> None:
    """Ours go last and stay where they are, because Codex trusts each hook by its position."""
    words = [*PYTHON, "chapterhouse", "hook", host, "--home", str(home)]
    command = (
        subprocess.list2cmdline([word.replace("\\", "/") for word in words]) if os.name == "nt" else shlex.join(words)
    )
    for event in JOBS:
        groups = document.get("hooks", {}).get(event, [])
        ours = [hook for group in groups for hook in group.get("hooks", []) if is_ours(hook)]
        if install:
            for hook in ours:
                hook["command"] = command
            timeout = {} if event == "SessionEnd" else {"timeout": 30}  # there the hosts' own limit is about a second
            added = [] if ours else [{"hooks": [{"type": "command", "command": command, **timeout}]}]
            put(document, "hooks", event, groups + added)
        elif ours:
            groups = [group for group in groups if not group.get("hooks") or not all(map(is_ours, group["hooks"]))]
            for group in groups:
                group.get("hooks", [])[:] = [hook for hook in group.get("hooks", []) if not is_ours(hook)]
            put(document, "hooks", event, groups or None)


def server(home: Path, present: Any) -> dict[str, Any]:
    """The MCP entry, on top of what the user added to it. Codex hands a server none of its own environment."""
    homes = {
        name: os.path.abspath(os.path.expanduser(os.environ[name])) for name in _HOST_HOMES if os.environ.get(name)
    }
    environment = {**homes, **present.get("env", {}), "CHAPTERS_HOME": str(home)}
    return {**present, "command": PYTHON[0], "args": [*PYTHON[1:], "chapterhouse", "mcp"], "env": environment}
