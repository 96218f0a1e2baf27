"""Each host's advice to sync, which itself moves only opaque bytes."""

from pathlib import Path

from chapterhouse.hosts.transfer.claude_code import ClaudeCodeStore
from chapterhouse.hosts.transfer.codex import CodexStore
from chapterhouse.hosts.transfer.dsh import DshStore
from chapterhouse.hosts.transfer.model import Store


def stores(state: Path) -> dict[str, Store]:
    """The session store of each host, as the environment names it now. `state` is Chapterhouse's state folder."""
    return {store.host: store for store in (DshStore(state), ClaudeCodeStore(state), CodexStore(state))}
