"""A search: BM25 over whole pages picks the candidates, and each one's best passage settles their order."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from tantivy import DocAddress, Occur, Query, Searcher

from chapterhouse.archive.catalog import Catalog, as_json
from chapterhouse.base.errors import NotFoundError, Problem, UnsafePathError, UsageError
from chapterhouse.search.filters import Filters
from chapterhouse.search.index import SCHEMA, Index, translated_errors
from chapterhouse.search.passages import Finder
from chapterhouse.search.query import Clause, parse

_CANDIDATES = 30
_MOST_HITS = 100_000
_MOST_TIES = 5000
# What was said about a thing is wanted more often than a dump that mentions it.
_ARTIFACT_WEIGHT = 0.8


class Hit(msgspec.Struct, frozen=True):
    path: str
    """Relative to the workspace in which the search ran."""
    line: int
    kind: Literal["chapter", "artifact"]
    session: str
    title: str
    score: float
    snippet: str
    """The best line, with each match between `**`."""
    host: str
    date: str
    chapter: str
    """The chapter itself, or the one that cites the artifact."""
    workspace: str


class SearchResult(msgspec.Struct, frozen=True, omit_defaults=True):
    hits: list[Hit]
    total: int
    problems: list[Problem] = []


class _Page(NamedTuple):
    score: float
    path: str
    document: int
    address: DocAddress
    source: "_Source"


def search(catalogs: Sequence[Catalog], query: str, limit: int, filters: Filters) -> SearchResult:
    """Search several workspaces as if they were one. Paths are relative to the first."""
    if not 1 <= limit <= _MOST_HITS:
        raise UsageError(f"The limit must be between 1 and {_MOST_HITS:,}.")
    filters.check()
    clauses = parse(query)
    indexes = [Index(catalog) for catalog in catalogs if catalog.id and clauses]
    sources = [_Source(index, searcher, filters) for index in indexes if (searcher := index.searcher())]
    terms = {term for clause in clauses for form in clause.forms for term in form}
    pages = sum(source.searcher.num_docs for source in sources)
    rarity = {term: _idf(sum(source.frequency(term) for source in sources), pages) for term in terms}
    finder = Finder(clauses, rarity)
    wanted = max(_CANDIDATES, limit + 10)
    candidates: list[_Page] = []
    total = 0
    for source in sources:
        with translated_errors(source.index.folder):
            matching = source.query(clauses, rarity)
            candidates += source.best_pages(matching, wanted)
            total += source.count(matching)
    candidates.sort(key=lambda page: (-page.score, page.path))
    ranked = [found for page in candidates[:wanted] for found in _scored(page, finder, catalogs[0].store.workspace)]
    ranked.sort(key=lambda found: (-found.hit.score, found.page.path))
    hits = [found.hit for at, found in enumerate(ranked) if not any(map(found.repeats, ranked[:at][-_CANDIDATES:]))]
    return SearchResult(hits[:limit], total - (len(ranked) - len(hits)))


def _idf(frequency: int, pages: int) -> float:
    return math.log(1 + (pages - frequency + 0.5) / (frequency + 0.5))


class _Source:
    """One workspace's part in a search."""

    def __init__(self, index: Index, searcher: Searcher, filters: Filters) -> None:
        self.index = index
        self.catalog = index.catalog
        self.searcher = searcher
        self.chapters = filters.chapters(self.catalog)
        self._documents = filters.documents(self.catalog, self.chapters)

    def frequency(self, term: str) -> int:
        with translated_errors(self.index.folder):
            return min(self.searcher.doc_freq("text", term), self.searcher.num_docs)

    def query(self, clauses: Sequence[Clause], rarity: dict[str, float]) -> Query:
        def weighted(form: tuple[str, ...]) -> Query:
            """Scored by how rare its terms are in all workspaces, not in this one."""
            is_phrase = len(form) > 1
            plain = (
                Query.phrase_query(SCHEMA, "text", [*form]) if is_phrase else Query.term_query(SCHEMA, "text", *form)
            )
            local = sum(_idf(self.frequency(term), self.searcher.num_docs) for term in form)
            return Query.boost_query(plain, sum(rarity[term] for term in form) / local)

        parts = [
            (Occur.Must if clause.required else Occur.Should, weighted(form))
            for clause in clauses
            for form in clause.forms
        ]
        words = Query.boolean_query(parts)
        if self._documents is None:
            return words
        return _both(words, Query.term_set_query(SCHEMA, "document", self._documents))

    def best_pages(self, query: Query, wanted: int) -> list[_Page]:
        """The best page of each of the best documents, and of all that tie with the last of them."""
        limit = 2 * wanted
        while True:
            found = [(round(score, 4), address) for score, address in self.searcher.search(query, limit, False).hits]
            best: dict[int, tuple[float, DocAddress]] = {}
            for document, page in zip(self.values("document", [address for _, address in found]), found, strict=True):
                best.setdefault(document, page)
            scores = [score for score, _ in best.values()]
            if len(found) < limit or (
                len(best) >= wanted and (scores[wanted - 1] > found[-1][0] or limit > _MOST_TIES)
            ):
                break
            limit *= 4
        sql = "SELECT id, path FROM documents WHERE id IN (SELECT value FROM json_each(?))"
        rows = self.catalog.ledger.rows(sql, as_json(list(best)))
        return [_Page(best[document][0], path, document, best[document][1], self) for document, path in rows]

    def count(self, query: Query) -> int:
        """How many documents match, each counted once however many of its pages do."""
        split = _both(query, Query.term_query(SCHEMA, "split", True))
        pages, extra = (self.searcher.search(part, 1).count for part in (query, split))  # type: ignore[attr-defined]
        addresses = [address for _, address in self.searcher.search(split, extra, False).hits] if extra else []
        return int(pages - extra) + len(set(self.values("document", addresses)))

    def values(self, field: str, addresses: list[DocAddress]) -> list[int]:
        return [int(value or 0) for value in self.searcher.fast_field_values(field, addresses)]


def _both(scoring: Query, narrowing: Query) -> Query:
    return Query.boolean_query([(Occur.Must, scoring), (Occur.Must, Query.const_score_query(narrowing, 0.0))])


class _Found(NamedTuple):
    hit: Hit
    page: _Page
    log: str
    seq: range

    def repeats(self, other: "_Found") -> bool:
        """The same artifact in two workspaces, or the same words in two cuts of one log."""
        if self.hit.kind == "artifact" or other.hit.kind == "artifact":
            return self.page.path == other.page.path
        same_place = (self.hit.session, self.log, self.hit.snippet) == (other.hit.session, other.log, other.hit.snippet)
        return same_place and self.seq.start < other.seq.stop and other.seq.start < self.seq.stop


def _scored(page: _Page, finder: Finder, base: Path) -> Iterator[_Found]:
    source, store = page.source, page.source.catalog.store
    offset, size, line = (source.values(field, [page.address])[0] for field in ("offset", "size", "line"))
    try:
        with store.existing(page.path).open("rb") as file:
            file.seek(offset)
            text = file.read(size).decode(errors="replace")
    except (NotFoundError, UnsafePathError):
        return  # verify reports it
    is_artifact = page.path.startswith("artifacts/")
    rows = source.catalog.ledger.rows(
        "SELECT c.id, path, name, host, c.title, started, log, first, last"
        " FROM chapters c CROSS JOIN documents d ON d.id = c.id JOIN sessions s ON s.id = c.session WHERE "
        + ("c.id IN (SELECT chapter FROM citations WHERE artifact = ?1)" if is_artifact else "c.id = ?1")
        + " AND d.workspace = ?2 ORDER BY started, path",
        *(page.path if is_artifact else page.document, source.catalog.id),
    )
    passing = (row for row in rows if source.chapters is None or row[0] in source.chapters)
    _, chapter, session, host, title, started, log, first, last = next(passing, (0, "", "", "", "", "", "", 0, 0))
    passage = finder.best_passage(text)
    below, snippet = finder.best_line(text, passage)
    score = (page.score + passage.score + passage.literal) * (_ARTIFACT_WEIGHT if is_artifact else 1)
    hit = Hit(
        path=_relative(f"{store.root}/{page.path}", base),
        line=line + below,
        kind="artifact" if is_artifact else "chapter",
        session=session,
        title=title,
        score=round(score, 3),
        snippet=snippet,
        host=host,
        date=started[:10],
        chapter=chapter and _relative(f"{store.root}/{chapter}", base),
        workspace=str(store.workspace),
    )
    yield _Found(hit, page, log, range(first, last + 1))


def _relative(path: str, base: Path) -> str:
    with suppress(ValueError):  # Windows has no relative path to another drive
        path = os.path.relpath(path, base)
    return path.replace(os.sep, "/")
