"""Mends a workspace's files from their second copy or from the logs, then rebuilds its ledger rows from the files."""

from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256

from chapterhouse import hosts
from chapterhouse.archive import chapter, upkeep, verify
from chapterhouse.archive.catalog import Catalog, Session, as_json
from chapterhouse.archive.compose import compose
from chapterhouse.archive.cutter import Turn
from chapterhouse.archive.erase import set_aside_folder
from chapterhouse.archive.render import Renderer
from chapterhouse.archive.store import FOLDER, Store, artifact_path, kind_of
from chapterhouse.archive.tombstones import Tombstones
from chapterhouse.base.errors import Problem
from chapterhouse.base.files import write_file
from chapterhouse.hosts.model import Cursor, Log, Message, Notes


def repair(catalog: Catalog, logs: Sequence[Log]) -> list[Problem]:
    """Returns what is lost for good. Whatever a mend replaces is set aside in the state folder, not deleted."""
    store, ledger = catalog.store, catalog.ledger
    with upkeep.writing(catalog, thorough=True) as stones:
        known = verify.digests(catalog)
        lost = {path for path, digest in known.items() if not _mend_from_copy(store, path, digest)}
        for path in lost:
            if kind_of(path) == "enrichment":
                store.remove(path)  # `enrich` writes it again
        lost.update(verify.lost_citations(catalog))
        affected = ledger.rows(
            "SELECT DISTINCT session, id, path FROM chapters JOIN documents USING (id)"
            " LEFT JOIN citations ON chapter = id WHERE workspace = ?1"
            " AND (path IN (SELECT value FROM json_each(?2)) OR artifact IN (SELECT value FROM json_each(?2)))",
            *(catalog.id, as_json(lost)),
        )
        for session in catalog.sessions():
            if wanted := {row["id"]: row["path"] for row in affected if row["session"] == session.id}:
                _render_again(catalog, stones, session, wanted, logs, lost)
        with ledger.transaction():
            catalog.drop(list(known))
            ledger.run("DELETE FROM logs WHERE workspace = ?", catalog.id)
        upkeep.reconcile(catalog, stones, everywhere=True)
    text = "Neither copy of this chapter is left, and no log has all of its messages."
    gone = [path for path in sorted(lost) if kind_of(path) == "chapter" and not store.file(path).exists()]
    return [Problem("error", "lost-chapter", text, f"{FOLDER}/{path}") for path in gone]


def _mend_from_copy(store: Store, path: str, digest: str) -> bool:
    copies = [verify.content(copy, path) for copy in store.copies]
    sound = next((data for data in copies if verify.is_sound(path, data, digest)), None)
    if sound is not None and any(data != sound for data in copies):
        _replace(store, path, sound)
    return sound is not None


def _replace(store: Store, path: str, data: bytes) -> None:
    for old in {verify.content(copy, path) for copy in store.copies} - {data}:
        if old is not None:
            write_file(set_aside_folder(store, path) / f"{sha256(old).hexdigest()[:8]}.{path.rpartition('/')[2]}", old)
    store.write(path, data)


def _render_again(
    catalog: Catalog, stones: Tombstones, session: Session, wanted: dict[int, str], logs: Sequence[Log], lost: set[str]
) -> None:
    """Render the `wanted` chapters from the same messages as before. What that mends leaves `lost`."""
    keys: dict[int, set[int]] = {document: set() for document in wanted}
    sql = "SELECT chapter, key FROM messages WHERE workspace = ? AND chapter IN (SELECT value FROM json_each(?))"
    for document, key in catalog.ledger.rows(sql, catalog.id, as_json(list(wanted))):
        keys[document].add(key)
    owners = {key: document for document, own in keys.items() for key in own}

    def save(data: bytes, suffix: str) -> str:
        path = artifact_path(data, suffix)
        if path in lost or verify.content(catalog.store.keep, path) is None:
            _replace(catalog.store, path, data)
            lost.discard(path)
        return path

    for log in (log for log in logs if (log.host, log.session) == (session.host, session.name)):
        notes = Notes(log.path, Cursor())
        found: dict[int, dict[int, Message]] = {document: {} for document in keys}
        with suppress(FileNotFoundError):
            for message in hosts.read(log, notes):
                if (document := owners.get(message.key)) not in keys:
                    continue
                found[document].setdefault(message.key, message)
                if len(found[document]) == len(keys[document]):
                    del keys[document]
                    turns = _turns(
                        Renderer(log.cwd, stones, catalog.store, save, notes), list(found.pop(document).values())
                    )
                    if wanted[document] in lost:
                        data = chapter.dump(compose(_place(catalog, session, document), turns))[1]
                        _replace(catalog.store, wanted[document], data)
                        lost.discard(wanted[document])


def _turns(renderer: Renderer, messages: Sequence[Message]) -> list[Turn]:
    turns = [Turn([])]
    for entry in filter(None, map(renderer.render, messages)):
        if turns[-1].ends_before(entry):
            turns.append(Turn([]))
        turns[-1].add(entry)
    return turns


def _place(catalog: Catalog, session: Session, document: int) -> chapter.Front:
    log, first, last = catalog.ledger.rows("SELECT log, first, last FROM chapters WHERE id = ?", document)[0]
    return session.place(log, first, last)
