"""What every host's log is turned into, and the protocol that a host implements."""

from collections import Counter
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any, Literal, Protocol

import msgspec

from chapterhouse.base.errors import Problem

Kind = Literal["prompt", "reply", "reasoning", "call", "result", "injected", "compaction", "image"]
Relation = Literal["subagent", "fork", "continuation"]
COMMAND = "command"
"""The name of a prompt that the host may answer by itself, such as `/clear`."""


class Block(msgspec.Struct, gc=False):
    """One piece of a message."""

    kind: Kind
    text: str = ""
    name: str = ""
    """The tool of a call, the source of an injection, or the media type of an image."""
    call: str = ""
    """The id that joins a call to its result."""
    arguments: Sequence[tuple[str, str]] = ()
    failed: bool = False
    data: bytes = b""
    spill: Path | None = None
    """A file in the host's own spill folder with the whole of a result that the log has only in part."""


class Cursor(msgspec.Struct, frozen=True, gc=False):
    """A place where reading can start again."""

    offset: int = 0
    line: int = 0
    state: str = ""


class Message(msgspec.Struct, gc=False):
    """One record of the conversation. A message without blocks marks the end of a turn."""

    key: int
    """The same in every log that repeats this message."""
    seq: int
    time: str
    blocks: Sequence[Block]
    aside: bool = False
    """It belongs to a subagent whose talk is written into its parent's log."""
    restart: Cursor = Cursor()
    """Reading from here yields this message again."""


class Log(msgspec.Struct, frozen=True):
    """A log file, and what its first records say about it."""

    host: str
    path: Path
    session: str
    cwd: str
    started: str
    parent: str | None = None
    relation: Relation | None = None
    name: str = "main"
    """Tells apart the logs of one session, each of which has its own seqs."""


class Notes:
    """What reading a log found besides messages."""

    def __init__(self, path: Path, cursor: Cursor) -> None:
        self.path = path
        self.line = cursor.line
        self.end = cursor
        self.title = ""
        self.problems: list[Problem] = []
        self.unknown: Counter[str] = Counter()

    def warn(self, code: str, message: str) -> None:
        self.problems.append(Problem("warning", code, message, str(self.path), self.line))


class Parser(Protocol):
    """Turns one log's records into messages, in order."""

    state: str
    """What a new parser needs to go on from here."""

    def feed(self, line: bytes, number: int) -> Sequence[Message]: ...

    def finish(self) -> Sequence[Message]:
        """The messages that were held back for a record that has not come."""
        return ()


class Host(Protocol):
    name: str

    def home(self) -> Path: ...

    def logs(self) -> Iterator[Path]:
        """Every log in the host's own store."""

    def identify(self, path: Path) -> Log | None:
        """Describe the file, or return None if it is not a log of this host."""

    def parser(self, log: Log, state: str, notes: Notes) -> Parser: ...


def message_key(identity: str, blocks: Sequence[Block]) -> int:
    """A signed 64-bit hash of a message's id and text. Stored in chapters, so it must never change."""
    texts = [identity]
    for block in blocks:
        texts.append(block.text)
        texts.extend([value for _, value in block.arguments])
    return int.from_bytes(sha256("\0".join(texts).encode()).digest()[:8], signed=True)


def flattened(value: Any, name: str = "") -> list[tuple[str, str]]:
    """A JSON value as `(path, text)` pairs, so that its strings appear decoded."""
    if isinstance(value, str):
        return [(name, value)]
    if value and isinstance(value, dict):
        return [pair for key, item in value.items() for pair in flattened(item, f"{name}.{key}" if name else key)]
    if value and isinstance(value, list):
        return [pair for index, item in enumerate(value) for pair in flattened(item, f"{name}[{index}]")]
    return [(name, msgspec.json.encode(value).decode())] if name else []
