"""How far a log is archived, and whether that still holds for the file as it is now."""

import os
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

import msgspec

from chapterhouse.archive.catalog import Catalog, as_json
from chapterhouse.archive.work import Work
from chapterhouse.hosts.model import Cursor

_SAMPLE_BYTES = 4096


class Progress(msgspec.Struct, frozen=True):
    size: int
    modified: int
    inode: int
    cursor: Cursor
    fingerprint: str
    log: str
    """The name under which this file's ranges are counted."""
    done: bool
    """Every whole record of the file, at this size, is sealed."""
    work: Work

    def is_current(self, status: os.stat_result) -> bool:
        return (self.size, self.modified, self.inode) == (status.st_size, status.st_mtime_ns, status.st_ino)

    def resume_at(self, path: Path, status: os.stat_result) -> Cursor:
        """The saved cursor if the file has only grown. Else its start: known messages are skipped anyway."""
        has_grown = status.st_ino == self.inode and status.st_size > self.size
        unbroken = (has_grown or self.is_current(status)) and fingerprint(path, self.cursor) == self.fingerprint
        return self.cursor if unbroken else Cursor()


def fingerprint(path: Path, cursor: Cursor) -> str:
    """A hash of both ends of what lies before the cursor. Hashing all of it would cost the whole log on each turn."""
    size = min(cursor.offset, _SAMPLE_BYTES)
    try:
        with path.open("rb") as file:
            head = file.read(size)
            file.seek(cursor.offset - size)
            return sha256(head + file.read(size)).hexdigest()[:32]
    except OSError:
        return ""


def load(catalog: Catalog, path: Path) -> Progress | None:
    saved = catalog.ledger.value("SELECT progress FROM logs WHERE workspace = ? AND path = ?", catalog.id, str(path))
    return msgspec.json.decode(saved, type=Progress) if saved else None


def scrub(catalog: Catalog, clean: Callable[[str], str]) -> None:
    """Clean the request and the plan that are kept with each cursor."""
    for path, session, text in catalog.ledger.rows(
        "SELECT path, session, progress FROM logs WHERE workspace = ?", catalog.id
    ):
        saved = msgspec.json.decode(text, type=Progress)
        if (work := saved.work.cleaned(clean)) != saved.work:
            save(catalog, Path(path), session, msgspec.structs.replace(saved, work=work))


def save(catalog: Catalog, path: Path, session: int, progress: Progress) -> None:
    catalog.ledger.run(
        "INSERT OR REPLACE INTO logs VALUES (?, ?, ?, ?)", catalog.id, str(path), session, as_json(progress)
    )
