"""A session's chapters and artifacts on their way between devices. Paths are relative to the store."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from chapterhouse.archive import chapter, contents
from chapterhouse.archive.catalog import Catalog, as_json
from chapterhouse.archive.opening import ready
from chapterhouse.archive.schema import PART
from chapterhouse.archive.store import SYNCED, kind_of, labels
from chapterhouse.base.errors import ChapterhouseError, NewerFormatError, Problem, UnsafePathError
from chapterhouse.base.ledger import Ledger, Part
from chapterhouse.base.paths import contained
from chapterhouse.hosts.model import Log

_GUESTS = Part(
    "guests",
    ["CREATE TABLE guests (host TEXT, session TEXT, logged TEXT, folder TEXT, UNIQUE (host, session, logged))"],
)


class Document(NamedTuple):
    path: str
    file: Path
    sha256: str
    size: int


def archived(ledger: Ledger) -> dict[tuple[str, str], dict[str, str]]:
    """For each host and session, the workspaces that hold it, each with a text that changes when its chapters do."""
    ledger.require(PART)
    found: dict[tuple[str, str], dict[str, str]] = {}
    for host, name, root, state in ledger.rows(
        "SELECT host, name, root, (SELECT count(*) || '.' || total(id) FROM chapters WHERE session = s.id)"
        " || '.' || (SELECT count(*) FROM repeats WHERE session = s.id)"
        " FROM sessions s JOIN workspaces w ON w.id = s.workspace"
        " WHERE parent IS NOT NULL OR s.id IN (SELECT session FROM repeats)"
        " OR EXISTS (SELECT 1 FROM chapters WHERE session = s.id) ORDER BY s.id"
    ):
        found.setdefault((host, name), {})[root] = state
    return found


def recall(ledger: Ledger) -> None:
    """Give a ledger that was lost the chapters of every workspace, so that they travel."""
    for label in labels(ledger.home):
        with suppress(UnsafePathError, NewerFormatError, OSError):  # the workspace's own commands report these
            ready(Catalog(ledger, Path(label.workspace)))


def expect(catalog: Catalog, host: str, session: str, logged: str, folder: str) -> None:
    """Say that a session runs in `folder` of this workspace, although its log names another device's, `logged`."""
    catalog.ledger.require(_GUESTS)
    catalog.ledger.run("INSERT OR REPLACE INTO guests VALUES (?, ?, ?, ?)", host, session, logged, folder)
    catalog.register()
    catalog.add_session(host, session, None, None)


def localized(ledger: Ledger, logs: Iterable[Log]) -> Iterator[Log]:
    """The logs, with this device's folder for those that `expect` was told of, and for their subagents."""
    ledger.require(_GUESTS)
    guests: dict[tuple[str, str | None], list[tuple[str, str]]] = {}
    for host, session, logged, folder in ledger.rows("SELECT * FROM guests ORDER BY length(logged) DESC"):
        guests.setdefault((host, session), []).append((logged, folder))
    for log in logs:
        owner = log.parent if log.relation == "subagent" else None
        known = guests.get((log.host, log.session)) or guests.get((log.host, owner), [])
        here = [folder for logged, folder in known if f"{log.cwd}/".startswith((f"{logged}/", f"{logged}\\"))]
        yield replace(log, cwd=here[0]) if here else log


def outgoing(catalog: Catalog, host: str, session: str) -> list[Document]:
    """Every file that the session's table of contents leads to, artifacts first. No file is read."""
    found = ready(catalog).session(host, session)
    chosen = "(SELECT value FROM json_each(?1))"
    rows = catalog.ledger.rows(
        f"SELECT 1, path, digest, size FROM documents WHERE id IN {chosen} UNION"
        " SELECT 0, path, digest, size FROM documents"
        f" WHERE workspace = ?2 AND path IN (SELECT artifact FROM citations WHERE chapter IN {chosen})",
        *(as_json(contents.chapters_of(catalog, found) if found else []), catalog.id),
    )
    return [
        Document(path, catalog.store.keep / path, digest, size) for _, path, digest, size in sorted(map(tuple, rows))
    ]


def holds(catalog: Catalog, path: str, digest: str) -> bool:
    """Whether the file is here, under its path or under the name that `receive` would give it."""
    sql = "SELECT 1 FROM documents WHERE workspace = ? AND path IN (?, ?) AND digest = ?"
    return bool(catalog.ledger.value(sql, catalog.id, path, _own_name(path, digest), digest))


def receive(catalog: Catalog, files: Iterable[tuple[str, bytes]]) -> list[Problem]:
    """Adopt another device's files, so that archiving goes on after its cuts. Receiving a file again changes nothing.

    A file with a wrong hash is reported and skipped. Tombstones apply. A chapter whose path is taken by other
    content gets a name of its own.
    """
    from chapterhouse.archive import upkeep  # slow to import, and a push never needs it

    store = catalog.store
    problems = []
    with upkeep.writing(catalog) as stones:
        added = []
        for path, data in files:
            try:
                path = _free_path(catalog, path, data)
                if contained(store.keep, path).exists():
                    continue
                mark = f"{path.partition('/')[0]}/{SYNCED}"
                if kind_of(path) == "chapter" and not all(contained(copy, mark).exists() for copy in store.copies):
                    store.write(mark, b"Another device cut some of these chapters, so their ranges may overlap.\n")
                store.write(path, data)
                added.append(path)
            except ChapterhouseError as error:
                problems.append(Problem("error", error.code, str(error), path))
        if stones.count:
            upkeep.reconcile(catalog, stones)
        else:
            upkeep.adopt(catalog, added)
    return problems


def _free_path(catalog: Catalog, path: str, data: bytes) -> str:
    digest = sha256(data).hexdigest()
    kind = kind_of(path)
    if kind is None:
        raise ChapterhouseError("This is not the path of a chapter or an artifact.")
    if not (Path(path).stem == digest if kind == "artifact" else chapter.parse(path, data).intact):
        raise ChapterhouseError("Its content does not have its hash, so it was not taken.")
    catalog.store.file(path)
    kept = contained(catalog.store.keep, path)
    is_taken = kind == "chapter" and kept.exists() and kept.read_bytes() != data
    return _own_name(path, digest) if is_taken else path


def _own_name(path: str, digest: str) -> str:
    return f"{path.removesuffix('.md')}-{digest[:8]}.md"
