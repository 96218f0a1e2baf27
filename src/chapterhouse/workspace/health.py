"""Status, verification and repair of one workspace."""

import os
from pathlib import Path

import msgspec

from chapterhouse import hosts
from chapterhouse.archive import discover, listing, verify
from chapterhouse.archive.archiver import ArchiveReport
from chapterhouse.archive.catalog import Catalog
from chapterhouse.archive.erase import SET_ASIDE
from chapterhouse.archive.mirror import MirrorCatalog
from chapterhouse.archive.opening import ready
from chapterhouse.archive.repair import repair
from chapterhouse.archive.schema import PART
from chapterhouse.base.errors import LedgerError, Problem, SearchIndexError
from chapterhouse.base.home import locked
from chapterhouse.base.ledger import FILE_NAME, Ledger
from chapterhouse.hosts.model import Log
from chapterhouse.search import checksums
from chapterhouse.search.index import Index
from chapterhouse.workspace.archiving import archive_into


class HostStatus(msgspec.Struct):
    host: str
    home: str
    found: bool
    logs: int
    """Its logs that belong to this workspace."""
    pending: int
    """Those of them that may have something to archive."""


class Status(msgspec.Struct):
    workspace: str
    store: str
    home: str
    sessions: int
    chapters: int
    artifacts: int
    size: int
    hosts: list[HostStatus]


class VerifyReport(msgspec.Struct):
    ok: bool
    chapters: int
    artifacts: int
    problems: list[Problem]
    """What is wrong now."""
    repaired: list[Problem] = []


def status(catalog: Catalog) -> Status:
    store = catalog.store
    logs = discover.by_workspace(catalog.ledger, discover.in_hosts([])).get(store.workspace, [])
    pending = discover.pending(catalog, logs)
    per_host = [
        HostStatus(
            name,
            str(host.home()),
            found=host.home().is_dir(),
            logs=sum(log.host == name for log in logs),
            pending=sum(log.host == name for log in pending),
        )
        for name, host in hosts.HOSTS.items()
    ]
    return Status(str(store.workspace), str(store.root), str(store.home), *listing.totals(catalog), per_host)


def check(home: Path, root: Path) -> VerifyReport:
    try:
        with Ledger(home) as ledger:
            if (verdict := ledger.value("PRAGMA quick_check(1)")) != "ok":
                raise LedgerError(f"The ledger {ledger.path} is damaged: {verdict}.")
            catalog = ready(Catalog(ledger, root))
            with locked(home, f"store-{catalog.store.name}"):
                problems = list(verify.problems(catalog))
            problems += _index_problems(Index(catalog)) + _index_problems(Index(MirrorCatalog(ledger, root)))
            _, chapters, artifacts, _ = listing.totals(catalog)
    except LedgerError as error:
        return VerifyReport(False, 0, 0, [Problem("error", error.code, error.message)])
    return VerifyReport(all(problem.severity != "error" for problem in problems), chapters, artifacts, problems)


def _index_problems(index: Index) -> list[Problem]:
    try:
        checksums.check(index)
    except SearchIndexError as error:
        return [Problem("error", error.code, error.message)]
    return []


def mend(home: Path, root: Path) -> VerifyReport:
    from chapterhouse.pool.connection import restore
    from chapterhouse.pool.site import Site

    before = check(home, root).problems
    if any(problem.code == LedgerError.code for problem in before):
        _set_ledger_aside(home)
    lost = []
    with Ledger(home, PART) as ledger:
        catalog = ready(Catalog(ledger, root))
        if catalog.id:
            logs = _logs_of(catalog)
            lost = repair(catalog, logs)
            archive_into(catalog, logs, ArchiveReport())
        restore(Site(ledger, root), anew=True)
    report = check(home, root)
    report.problems[:0] = lost
    report.ok = report.ok and not lost
    report.repaired = [problem for problem in before if problem.path not in {left.path for left in report.problems}]
    return report


def _logs_of(catalog: Catalog) -> list[Log]:
    """The logs that still exist of the sessions in the archive."""
    paths = map(Path, catalog.ledger.column("SELECT path FROM logs WHERE workspace = ?", catalog.id))
    own = discover.by_workspace(catalog.ledger, discover.in_hosts([])).get(catalog.store.workspace, [])
    return list(dict.fromkeys([*discover.named(paths, []), *own]))


def _set_ledger_aside(home: Path) -> None:
    with locked(home, "ledger"):
        folder = home / SET_ASIDE / f"ledger-{os.urandom(4).hex()}"
        folder.mkdir(parents=True)
        for file in sorted(home.glob(f"{FILE_NAME}*"), reverse=True):
            file.rename(folder / file.name)
