"""One workspace's tantivy index. It is disposable: it follows the ledger, and is rebuilt when it cannot."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import tantivy

from chapterhouse.archive.catalog import Catalog
from chapterhouse.archive.chapter import readable_span
from chapterhouse.archive.enrichment import searched_text
from chapterhouse.archive.store import ENRICHED, TEXT_SUFFIXES
from chapterhouse.base.errors import BusyError, NotFoundError, SearchIndexError, UnsafePathError
from chapterhouse.base.files import write_file
from chapterhouse.base.home import LOCK_PATIENCE_SECONDS, locked
from chapterhouse.search import analysis

FORMAT = 1
PAGE_BYTES = 2**16
_COMMIT_BYTES = 24 * 2**20
_HEAP_BYTES = 48 * 2**20
_REACHED = "reached"


def _schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_unsigned_field("document", indexed=True, fast=True)
    for name in ("split", "artifact"):
        builder.add_boolean_field(name, indexed=True)
    for name in ("offset", "size", "line"):
        builder.add_unsigned_field(name, fast=True)
    builder.add_text_field("text", tokenizer_name=analysis.TOKENIZER)
    return builder.build()


SCHEMA = _schema()


@contextmanager
def translated_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not isinstance(error, ValueError) and type(error).__name__ != "PanicException":
            raise
        hint = "Check the disk's space, then run `chapters verify --repair`."
        raise SearchIndexError(f"The search index in {folder} failed: {error}.", hint) from error


def pages(data: bytes, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Cut a file into pages at line ends, or else at spaces, so that showing a hit never reads much."""
    while end - start > PAGE_BYTES:
        window = (start + PAGE_BYTES // 2, start + PAGE_BYTES)
        cut = next((at + 1 for mark in (b"\n", b" ", b",") if (at := data.rfind(mark, *window)) >= 0), window[1])
        while data[cut] & 0xC0 == 0x80 and cut > window[0]:
            cut -= 1
        yield start, cut
        start = cut
    yield start, end


class Index:
    """Documents enter in the order of their ids, and the file `reached` holds the last one that is committed."""

    def __init__(self, catalog: Catalog) -> None:
        self.catalog = catalog
        epoch = catalog.ledger.value("SELECT epoch FROM workspaces WHERE id = ?", catalog.id)
        self.folder = catalog.store.home / "index" / catalog.store.name / f"{FORMAT}-{epoch}"

    def reached(self) -> int:
        try:
            return int((self.folder / _REACHED).read_bytes())
        except (FileNotFoundError, ValueError):
            return 0

    def behind(self) -> int:
        """How many documents wait to be indexed."""
        sql = "SELECT count(*) FROM documents WHERE workspace = ? AND id > ?"
        return int(self.catalog.ledger.value(sql, self.catalog.id, self.reached()))

    def searcher(self) -> tantivy.Searcher | None:
        """Catch up first, unless another process is at it. None if there is nothing to search."""
        if self.behind():
            with suppress(BusyError):
                self.update(patience=2 if self.reached() else LOCK_PATIENCE_SECONDS)
        if not self.reached():
            return None
        try:
            return self.open().searcher()
        except SearchIndexError:
            self.update(anew=True)
            return self.open().searcher()

    def open(self) -> tantivy.Index:
        with translated_errors(self.folder):
            index = tantivy.Index.open(str(self.folder)) if self.reached() else tantivy.Index(SCHEMA, str(self.folder))
            index.register_tokenizer(analysis.TOKENIZER, analysis.analyzer())
            return index

    def update(self, *, anew: bool = False, patience: float = LOCK_PATIENCE_SECONDS) -> None:
        with self.feeding(anew=anew, patience=patience):
            pass

    @contextmanager
    def feeding(self, *, anew: bool = False, patience: float = LOCK_PATIENCE_SECONDS) -> Iterator["Feeder"]:
        """Index new documents at each `feed` and at the end. Outdated indexes go first: they may hold a secret."""
        import shutil

        with locked(self.catalog.store.home, f"index-{self.catalog.store.name}", patience):
            self.folder = Index(self.catalog).folder
            try:
                anew = anew or not self.reached() or not self.open()
            except SearchIndexError:
                anew = True
            for folder in self.folder.parent.glob("*"):
                if anew or folder != self.folder:
                    shutil.rmtree(folder)
            feeder = Feeder(self)
            try:
                yield feeder
                feeder.feed()
                feeder.commit()
            finally:
                feeder.close()


class Feeder:
    """tantivy tokenizes on threads of its own, so what is fed is indexed while the caller goes on."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._writer: tantivy.IndexWriter | None = None
        self._committed = self._fed = index.reached()
        self._queued = 0

    def feed(self) -> None:
        catalog = self._index.catalog
        sql = (
            "SELECT id, path, started FROM documents LEFT JOIN chapters USING (id)"
            " WHERE workspace = ? AND id > ? ORDER BY id LIMIT 1000"
        )
        if self._queued > _COMMIT_BYTES // 2:
            self.commit()
        while rows := catalog.ledger.rows(sql, catalog.id, self._fed):
            writer = self._writer or self._start()
            for document, path, started in rows:
                with suppress(NotFoundError, UnsafePathError):  # verify reports it, and repair indexes it
                    if path.endswith(TEXT_SUFFIXES):
                        data = catalog.store.read(path)
                        self._add(
                            writer, document, searched_text(data) if path.endswith(ENRICHED) else data, started, path
                        )
                self._fed = document

    def commit(self) -> None:
        if self._writer:
            with translated_errors(self._index.folder):
                self._writer.commit()
            if self._fed != self._committed:
                write_file(self._index.folder / _REACHED, b"%d" % self._fed)
            self._committed, self._queued = self._fed, 0

    def close(self) -> None:
        if self._writer:
            with suppress(ValueError):  # a failed merge loses nothing
                self._writer.wait_merging_threads()

    def _start(self) -> tantivy.IndexWriter:
        self._index.folder.mkdir(parents=True, exist_ok=True)
        threads = min(4, max(1, (os.cpu_count() or 1) - 1))
        index = self._index.open()
        with translated_errors(self._index.folder):
            self._writer = index.writer(_HEAP_BYTES * threads, threads)
            # A killed run may have committed more than it recorded.
            unrecorded = tantivy.Query.range_query(SCHEMA, "document", tantivy.FieldType.Unsigned, self._fed + 1, 2**62)
            if self._fed and index.searcher().search(unrecorded, 1).hits:
                self._writer.delete_documents_by_query(unrecorded)
        return self._writer

    def _add(self, writer: tantivy.IndexWriter, document: int, data: bytes, started: str | None, path: str) -> None:
        first, last = (0, len(data)) if started is None else readable_span(data)
        line = 1 + data.count(b"\n", 0, first)
        for start, end in pages(data, first, last):
            content = data[start:end]
            page = tantivy.Document()
            for name, value in (("document", document), ("offset", start), ("size", end - start), ("line", line)):
                page.add_unsigned(name, value)
            page.add_boolean("artifact", path.startswith("artifacts/"))
            page.add_boolean("split", last - first > PAGE_BYTES)
            page.add_text("text", analysis.prepared(content.decode(errors="replace")))
            for form in [*analysis.other_forms(content), analysis.date_words(started or "")]:
                page.add_text("text", form)
            with translated_errors(self._index.folder):
                writer.add_document(page)
            line += content.count(b"\n")
            self._queued += len(content)
            if self._queued > _COMMIT_BYTES:  # tantivy's own queue has no limit in bytes
                self.commit()
