"""Taking a string or a session out of the archive for good."""

from pathlib import Path

import msgspec

from chapterhouse.archive import erase, tombstones
from chapterhouse.archive.catalog import Catalog, Session
from chapterhouse.archive.opening import ready, related
from chapterhouse.archive.upkeep import writing
from chapterhouse.base.errors import UsageError
from chapterhouse.base.ledger import Ledger
from chapterhouse.search.index import Index

SECRET_CHARACTERS = range(6, 20_001)


class Removal(msgspec.Struct):
    """What was, or would be, changed or deleted."""

    sessions: list[str] = []
    chapters: int = 0
    artifacts: int = 0


def redact(ledger: Ledger, root: Path, secret: str, *, dry_run: bool) -> Removal:
    if len(secret) not in SECRET_CHARACTERS or not secret.strip():
        shortest, longest = SECRET_CHARACTERS[0], SECRET_CHARACTERS[-1]
        raise UsageError(f"The string to redact must have {shortest} to {longest:,} characters.")
    if secret in tombstones.MARKER:
        raise UsageError("That string is a part of the marker that would replace it.")
    forms = list(
        dict.fromkeys([secret, secret.replace("\r\n", "\n"), secret.replace("\r\n", "\n").replace("\n", "\r\n")])
    )
    catalogs = [catalog for catalog in related(ledger, root, everything=True) if catalog.id]
    removal = Removal()
    for catalog in catalogs:
        for path in catalog.store.paths():
            data = catalog.store.read(path) if path.endswith((".md", ".txt")) else b""
            if any(form.encode(errors="surrogateescape") in data for form in forms):
                removal.chapters += path.endswith(".md")
                removal.artifacts += path.endswith(".txt")
    if dry_run:
        return removal
    with tombstones.editing(ledger.home) as stones:
        for form in forms:
            if form not in stones.find(form):
                stones.add_string(form)
    for catalog in catalogs:
        Index(ready(catalog)).update()
    for file in (ledger.home / erase.SET_ASIDE).glob("ledger-*/*"):
        file.unlink()
    return removal


def forget(catalog: Catalog, wanted: str, *, dry_run: bool) -> Removal:
    """A session's subagents go with it. Its forks and continuations stay."""
    sessions: list[Session] = [catalog.find_session(wanted)]
    for session in sessions:
        subagents = catalog.sessions("parent = ? AND host = ? AND relation = 'subagent'", session.name, session.host)
        sessions += [subagent for subagent in subagents if subagent not in sessions]
    chapters, artifacts = erase.holdings(catalog, [session.id for session in sessions])
    if not dry_run:
        sql = "SELECT key FROM messages WHERE workspace = ? AND chapter IN (SELECT id FROM chapters WHERE session = ?)"
        with writing(catalog), tombstones.editing(catalog.store.home) as stones:
            for session in sessions:
                keys = catalog.ledger.column(sql, catalog.id, session.id)
                stones.sessions.append(
                    tombstones.Forgotten(str(catalog.store.workspace), session.host, session.name, keys)
                )
        Index(ready(catalog)).update()
    return Removal([session.name for session in sessions], len(chapters), len(artifacts))
