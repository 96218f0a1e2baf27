"""Commits new chapters in batches: the files are made durable first, then one ledger transaction ends."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from types import TracebackType

from chapterhouse.archive import contents
from chapterhouse.archive.catalog import Catalog
from chapterhouse.archive.chapter import Chapter, dump
from chapterhouse.archive.store import artifact_path
from chapterhouse.base.files import flush
from chapterhouse.base.paths import contained

# Other processes wait for the ledger while a batch is open, so a batch is about a second of work.
BATCH_BYTES = 16 * 2**20
STAGING = ".staging"


class Batch:
    """Rows are visible to this connection at once. An error or a kill drops all since the last `commit`."""

    def __init__(self, catalog: Catalog, on_commit: Callable[[], None] = lambda: None) -> None:
        self._catalog = catalog
        self._store = catalog.store
        self._on_commit = on_commit
        self._staging = catalog.store.keep / STAGING
        self._transaction = ExitStack()
        self._staged: dict[str, tuple[Path, int]] = {}
        self._ready: dict[str, Path] = {}
        self._names = 0
        self._size = 0
        self.artifacts_added = 0

    def __enter__(self) -> "Batch":
        self._staging.mkdir(exist_ok=True)
        self._transaction.enter_context(self._catalog.ledger.transaction())
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if error is None:
                self._finish()
            else:
                self._transaction.__exit__(kind, error, trace)
        finally:
            clear_staging(self._store.keep)

    @property
    def is_full(self) -> bool:
        return self._size >= BATCH_BYTES

    def stage_artifact(self, data: bytes, suffix: str) -> str:
        """Set an artifact aside on disk. It enters the store with the first chapter that cites it."""
        path = artifact_path(data, suffix)
        if path not in self._staged and path not in self._ready and not os.path.exists(f"{self._store.keep}/{path}"):
            self._staged[path] = (self._stage(data), len(data))
        return path

    def add_artifact(self, path: str) -> None:
        if path in self._staged:
            self._ready[path], size = self._staged.pop(path)
            self._catalog.add_artifact(path, size)
            self._size += size
            self.artifacts_added += 1

    def add_chapter(self, path: str, chapter: Chapter) -> None:
        for cited in chapter.artifacts:
            self.add_artifact(cited)
        chapter, data = dump(chapter)
        self._ready[path] = self._stage(data)
        self._catalog.add_chapter(path, chapter, data)
        self._size += len(data)

    def commit(self) -> None:
        self._finish()
        self._transaction.enter_context(self._catalog.ledger.transaction())

    def _finish(self) -> None:
        with self._transaction:
            flush(self._ready.values())
            folders = set()
            for path, staged in self._ready.items():
                target = contained(self._store.keep, path)
                if target.parent not in folders:
                    target.parent.mkdir(parents=True, exist_ok=True)
                os.replace(staged, target)
                folders |= {target.parent, self._store.spread(path, self._store.keep)}
            flush({above for folder in folders for above in (folder, *folder.parents[:2])})
            for folder in {path.partition("/")[0] for path in self._ready} - {"artifacts"}:
                contents.write_file(self._catalog, folder)
        self._ready, self._size = {}, 0
        self._on_commit()

    def _stage(self, data: bytes) -> Path:
        self._names += 1
        staged = self._staging / str(self._names)
        with open(staged, "xb") as file:
            file.write(data)
        return staged


def clear_staging(keep: Path) -> None:
    for leftover in (keep / STAGING).glob("*"):
        leftover.unlink()
