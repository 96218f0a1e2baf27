"""Runs that write to an archive and keep its index in step."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from pathlib import Path

from chapterhouse.archive import discover
from chapterhouse.archive.archiver import Archiver, ArchiveReport, Seal
from chapterhouse.archive.batch import Batch
from chapterhouse.archive.catalog import Catalog
from chapterhouse.archive.opening import ready
from chapterhouse.archive.upkeep import writing
from chapterhouse.base.errors import ChapterhouseError, Problem, UsageError
from chapterhouse.base.ledger import Ledger
from chapterhouse.hosts.model import Log
from chapterhouse.search.follower import following

OnProgress = Callable[[int, int], None]
"""Hears how many bytes of logs are done, and how many there are."""


def archive(
    ledger: Ledger, root: Path, paths: Iterable[Path] | None, everywhere: bool, on_progress: OnProgress | None
) -> ArchiveReport:
    if everywhere and paths is not None:
        raise UsageError("Named logs go into this workspace, so they cannot be combined with --all.")
    ready(Catalog(ledger, root))  # a project that was moved claims its sessions by the chapters that it brought
    report = ArchiveReport()
    logs = discover.in_hosts(report.problems) if paths is None else discover.named(paths, report.problems)
    grouped = discover.by_workspace(ledger, logs) if paths is None else {root: list(logs)}
    if not everywhere:
        grouped = {root: grouped.get(root, [])}
    meter = _Meter([log for group in grouped.values() for log in group], on_progress)
    for workspace, group in grouped.items():
        try:
            archive_into(Catalog(ledger, workspace), group, report, meter=meter)
        except (ChapterhouseError, OSError) as error:
            if not everywhere:
                raise
            report.problems.append(Problem("error", getattr(error, "code", "error"), str(error), str(workspace)))
    return report


def archive_into(
    catalog: Catalog,
    logs: Sequence[Log],
    report: ArchiveReport,
    seal: Seal = "settled",
    meter: "_Meter | None" = None,
    *,
    thorough: bool = True,
    index: bool = True,
) -> None:
    """Unless `thorough`, the store is not searched for files that have come or gone."""
    if not logs and not catalog.store.exists():
        return
    meter = meter or _Meter([], None)
    report.logs += len(logs)
    with writing(catalog, thorough=thorough) as stones:
        pending = discover.pending(catalog, logs)
        meter.finish(set(logs).difference(pending))
        indexing = following(catalog, sum(pending.values())) if index else nullcontext(lambda: None)
        with indexing as on_commit, Batch(catalog, on_commit) as batch:
            archiver = Archiver(catalog, stones, batch, report)
            for log in pending:
                archiver.archive(log, seal, meter.show)
                meter.finish([log])
    report.artifacts += batch.artifacts_added


class _Meter:
    def __init__(self, logs: Sequence[Log], on_progress: OnProgress | None) -> None:
        self._on_progress = on_progress
        self._sizes = {log: log.path.stat().st_size for log in logs if on_progress and log.path.exists()}
        self._total = sum(self._sizes.values())
        self._done = 0

    def finish(self, logs: Iterable[Log]) -> None:
        self._done += sum(self._sizes.pop(log, 0) for log in logs)
        self.show(0)

    def show(self, within_log: int) -> None:
        if self._on_progress:
            self._on_progress(min(self._done + within_log, self._total), self._total)
