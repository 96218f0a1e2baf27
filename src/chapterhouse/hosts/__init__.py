"""The hosts behind one protocol. This is the only package that knows a host's format."""

from collections.abc import Iterator
from pathlib import Path

from chapterhouse.base.errors import Problem
from chapterhouse.base.text import byte_size
from chapterhouse.hosts import records
from chapterhouse.hosts.claude_code import ClaudeCode
from chapterhouse.hosts.codex import Codex
from chapterhouse.hosts.dsh import Dsh
from chapterhouse.hosts.model import Cursor, Host, Log, Message, Notes

HOSTS: dict[str, Host] = {host.name: host for host in (Dsh(), Codex(), ClaudeCode())}
_MAX_REPORTED_LINES = 20


def identify(path: Path) -> Log | None:
    """Describe a file as the log of whichever host wrote it."""
    return next(filter(None, (host.identify(path) for host in HOSTS.values())), None)


def is_unfinished(path: Path) -> bool:
    """The file's first record is still being written."""
    for line in records.lines(path, Cursor()):
        return line.flaw == "unfinished" and line.data.startswith(b"{") and not line.data.rstrip().endswith(b"}")
    return True


def read(log: Log, notes: Notes) -> Iterator[Message]:
    """The log's messages from `notes.end` on, which moves along. A record that cannot be read is noted and skipped."""
    parser = HOSTS[log.host].parser(log, notes.end.state, notes)
    broken = 0
    for data, resume, flaw in records.lines(log.path, notes.end):
        notes.line += 1
        cause = ""
        if flaw == "too-long":
            cause = f"it is larger than the limit of {byte_size(records.MAX_RECORD_BYTES)}"
        elif flaw == "bad-frame":
            cause = "its zstd frame is damaged"
        elif data and not data.isspace():
            try:
                messages = parser.feed(data, notes.line)
            except RecursionError:
                cause = "it is nested too deeply"
            except (ValueError, OverflowError) as error:
                cause = str(error)
            except (LookupError, TypeError, AttributeError) as error:
                cause = f"it is not shaped like a {log.host} record ({type(error).__name__}: {error})"
            else:
                for message in messages:
                    message.restart = notes.end
                    yield message
        if cause and flaw != "unfinished" and (broken := broken + 1) <= _MAX_REPORTED_LINES:
            notes.problems.append(Problem("error", "bad-log", f"Skipped a record: {cause}.", str(log.path), notes.line))
        if resume is not None:
            notes.end = Cursor(resume, notes.line, parser.state)
    for message in parser.finish():
        message.restart = notes.end
        yield message
    if broken > _MAX_REPORTED_LINES:
        more = f"Skipped {broken - _MAX_REPORTED_LINES:,} more broken records."
        notes.problems.append(Problem("error", "bad-log", more, str(log.path)))
