"""One message as Markdown. All text passes through `Renderer._cleaned`, the one point of redaction."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from chapterhouse.archive.chapter import ARTIFACT_PATH
from chapterhouse.archive.markdown import fenced, inline, prose
from chapterhouse.archive.signature import files_and_commands
from chapterhouse.archive.store import FOLDER, Store
from chapterhouse.archive.tombstones import Tombstones
from chapterhouse.base.redact import may_hold_credentials, redact
from chapterhouse.base.text import ELLIPSIS, byte_size, count, one_line, printable
from chapterhouse.hosts import records
from chapterhouse.hosts.common import OWN_CONTEXT, OWN_CONTEXT_END
from chapterhouse.hosts.model import Block, Cursor, Message, Notes

# A text of more bytes than this becomes an artifact.
PROSE_BYTES = 24_000
TOOL_BYTES = 6_000
INJECTED_BYTES = 800
_PREVIEW_LINES = 8
_PREVIEW_CHARACTERS = 400
_SUFFIXES = {
    "image/png": "png",
    "image/jpeg": "jpg",
    "image/gif": "gif",
    "image/webp": "webp",
    "application/pdf": "pdf",
}
_OWN_CONTEXT = re.compile(rf"^{OWN_CONTEXT}\n.*\n{OWN_CONTEXT_END}$", re.DOTALL | re.MULTILINE)
OFFLOADED = "Chapterhouse kept the full text: "
"""Precedes the citation in a result that was swapped for an artifact before the host logged it."""
_OFFLOADED = re.compile(f"{OFFLOADED}`{FOLDER}/({ARTIFACT_PATH.pattern})`")

SaveArtifact = Callable[[bytes, str], str]
"""Takes content and a suffix, and returns the artifact's path in the store."""


class Entry(msgspec.Struct, gc=False):
    """A rendered message, with what is needed to cut and to title a chapter."""

    key: int
    seq: int
    time: str = ""
    restart: Cursor = Cursor()
    markdown: str = ""
    size: int = 0
    opens_step: bool = True
    prompt: str | None = None
    reply: str = ""
    summary: str = ""
    calls: list[Block] = []
    files: list[str] = []
    commands: list[str] = []
    artifacts: list[str] = []


class Renderer:
    """Renders the messages of one log in order, pairing each result with its call."""

    def __init__(self, cwd: str, tombstones: Tombstones, store: Store, save: SaveArtifact, notes: Notes) -> None:
        self._store = store
        self._cwd = cwd
        self._tombstones = tombstones
        self._save = save
        self._notes = notes
        self._open: dict[bool, dict[str, Block]] = {False: {}, True: {}}
        self._parallel = False
        self._previous = ""

    @property
    def is_running(self) -> bool:
        """A tool call has no result yet."""
        return any(self._open.values())

    def end_turn(self) -> None:
        self._open = {False: {}, True: {}}

    def render(self, message: Message) -> Entry | None:
        """The message's entry, or None if it holds nothing but what Chapterhouse itself injected."""
        if not (blocks := self._cleaned(message.blocks)):
            return None
        kind = blocks[0].kind
        if kind == "prompt" and not message.aside:
            self.end_turn()
        waiting = self._open[message.aside]
        if kind in ("reply", "reasoning"):
            waiting.clear()  # the agent went on without those results
        follows_on = self._previous == "reasoning" or (self._previous, kind) == ("reply", "call")
        entry = Entry(message.key, message.seq, message.time, message.restart)
        entry.opens_step = not (waiting or follows_on or kind == "result")
        self._previous = blocks[-1].kind
        parts = []
        for block in blocks:
            heading, body = self._section(block, entry, waiting)
            if block.kind == "prompt" and not message.aside:
                when = f" · {message.time[:10]} {message.time[11:16]} UTC" if message.time else ""
                parts.append(f"## User{when}\n\n{body}" if entry.prompt is None else body)
                entry.prompt = block.text if entry.prompt is None else f"{entry.prompt}\n\n{block.text}"
            else:
                parts.append(f"### {'Subagent · ' if message.aside else ''}{heading}\n\n{body}")
        entry.markdown = "\n\n".join(parts)
        entry.size = len(entry.markdown.encode())
        return entry

    def clean(self, text: str, label: str = "") -> str:
        return redact(self._tombstones.scrub(text), label)

    def _cleaned(self, blocks: Sequence[Block]) -> list[Block]:
        texts, kept = [], []
        for block in blocks:
            if OWN_CONTEXT in block.text and block.kind != "result" and (rest := without_own(block)) is not None:
                if not rest and block.kind != "compaction":
                    continue
                block.text = rest
            kept.append(block)
            texts += [block.text, block.name, *[f"{name.upper()}={value}" for name, value in block.arguments]]
        if self._tombstones.strings or may_hold_credentials("\n".join(texts)):
            for block in kept:
                block.text, block.name = self.clean(block.text), self.clean(block.name)
                block.arguments = [(self.clean(name), self.clean(value, name)) for name, value in block.arguments]
        return kept

    def _section(self, block: Block, entry: Entry, waiting: dict[str, Block]) -> tuple[str, str]:
        match block.kind:
            case "call":
                self._parallel = bool(waiting)
                if block.call:
                    waiting[block.call] = block
                files, commands = files_and_commands(block.arguments, self._cwd)
                entry.calls.append(block)
                entry.files += files
                entry.commands += commands
                return f"Tool call: {_label(block.name)}", self._fields(block.arguments, entry) or "No arguments."
            case "result":
                return self._result_heading(block, waiting.pop(block.call, None)), self._result(block, entry)
            case "injected":
                heading = f"Injected by the host: {_label(block.name)}" if block.name else "Injected by the host"
                return heading, self._quoted(block.text, INJECTED_BYTES, entry)
            case "compaction":
                entry.summary = block.text
                summary = block.text and self._quoted(block.text, TOOL_BYTES, entry)
                return "Compaction", summary or "The host compacted its context here."
            case "image":
                return "Attachment", self._attachment(block, entry)
        if block.kind == "reply":
            entry.reply += block.text
        heading = {"prompt": "Prompt", "reply": "Assistant", "reasoning": "Reasoning"}[block.kind]
        return heading, self._quoted(block.text, PROSE_BYTES, entry, prose)

    def _result_heading(self, block: Block, call: Block | None) -> str:
        heading = "Error" if block.failed else "Result"
        if block.name or call is None:
            return f"{heading} of {block.name}" if block.name else heading
        named = self._parallel and call.arguments
        subject = f" ({_label(call.arguments[0][1].removeprefix(self._cwd + '/'))})" if named else ""
        return f"{heading} of {_label(call.name)}{subject}"

    def _result(self, block: Block, entry: Entry) -> str:
        if block.arguments:
            raw = self._quoted(block.text, INJECTED_BYTES, entry)
            return f"{self._fields(block.arguments, entry)}\n\nAs logged:\n\n{raw}"
        body = self._quoted(block.text, TOOL_BYTES, entry) if block.text else "No output."
        if (offloaded := _OFFLOADED.match(block.text)) and (self._store.keep / offloaded[1]).exists():
            entry.artifacts.append(offloaded[1])
        if block.spill and (whole := self._spilled(block.spill)) is not None:
            body += f"\n\nThe host logged only that part. Whole output: {self._cite(whole, entry)}"
        return body

    def _spilled(self, path: Path) -> str | None:
        try:
            if path.stat().st_size <= records.MAX_RECORD_BYTES:
                return self.clean(path.read_bytes().decode(errors="backslashreplace"))
            cause = f"it is larger than the limit of {byte_size(records.MAX_RECORD_BYTES)}"
        except OSError as error:
            cause = str(error.strerror)
        self._notes.warn("spill-missing", f"Only the logged part of a result is kept, not {path}: {cause}.")
        return None

    def _fields(self, fields: Sequence[tuple[str, str]], entry: Entry) -> str:
        short, long = [], []
        for name, value in fields:
            if len(value) < 500 and "\n" not in value.rstrip("\n"):
                short.append(f"{name}: {value}")
            else:
                long.append(f"{_label(name)}:\n\n{self._quoted(value, TOOL_BYTES, entry)}")
        return "\n\n".join([self._quoted("\n".join(short), TOOL_BYTES, entry), *long] if short else long)

    def _quoted(self, text: str, limit: int, entry: Entry, quote: Callable[[str], str] = fenced) -> str:
        # With a NUL in it, grep and editors would take the whole chapter for a binary file.
        if len(text) <= limit and "\0" not in text and (text.isascii() or len(text.encode()) <= limit):
            return quote(text)
        return f"{fenced(preview(text))}\n\nFull text: {self._cite(text, entry)}"

    def _cite(self, text: str, entry: Entry) -> str:
        data = text.encode()
        path = self._save(data, "txt")
        entry.artifacts.append(path)
        return citation(path, data)

    def _attachment(self, block: Block, entry: Entry) -> str:
        if not block.data:
            return f"The host no longer had the attachment {_label(block.text, 80)}."
        suffix = _SUFFIXES.get(block.name.lower(), "bin")
        data = block.data
        if suffix == "bin" and b"\0" not in data:  # text, whatever its media type, so it may hold a credential
            data, suffix = self.clean(data.decode(errors="backslashreplace")).encode(), "txt"
        path = self._save(data, suffix)
        entry.artifacts.append(path)
        shown = f"![Image](../../{path})\n\n" if suffix in ("png", "jpg", "gif", "webp") else ""
        return f"{shown}File: {citation(path, data)}"


def citation(path: str, data: bytes) -> str:
    """An artifact's path as the agent's read tool takes it, with its size."""
    lines = ", " + count(data.count(b"\n") + (not data.endswith(b"\n")), "line") if path.endswith(".txt") else ""
    return f"`{FOLDER}/{path}` ({byte_size(len(data))}{lines})"


def preview(text: str) -> str:
    head = "\n".join(text[:_PREVIEW_CHARACTERS].split("\n")[:_PREVIEW_LINES])
    return printable(head.rstrip()) + ELLIPSIS


def _label(text: str, limit: int = 60) -> str:
    return text if len(text) <= limit and text.isalnum() else inline(one_line(text, limit))


def without_own(block: Block) -> str | None:
    """A block's text without our table of contents, or None if someone only talks about that."""
    if block.kind in ("compaction", "injected"):
        rest, found = _OWN_CONTEXT.subn("", block.text)
        return rest.strip() if found else None
    if block.kind == "prompt" and (own := _OWN_CONTEXT.match(block.text)):
        return block.text[own.end() :].strip()
    return None
