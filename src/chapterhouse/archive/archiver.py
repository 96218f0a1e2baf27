"""Archives what is new in logs: messages are rendered, cut into chapters, and committed."""

import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Annotated, ClassVar, Literal

import msgspec

from chapterhouse import hosts
from chapterhouse.archive import progress
from chapterhouse.archive.batch import Batch
from chapterhouse.archive.catalog import Catalog, as_json
from chapterhouse.archive.compose import compose
from chapterhouse.archive.cutter import Cutter, Turn
from chapterhouse.archive.render import Entry, Renderer
from chapterhouse.archive.titles import slug_of
from chapterhouse.archive.tombstones import Tombstones
from chapterhouse.archive.work import Work
from chapterhouse.base import config
from chapterhouse.base.errors import Problem
from chapterhouse.base.text import count, one_line
from chapterhouse.hosts.common import handed_over
from chapterhouse.hosts.model import Cursor, Log, Message, Notes

Seal = Literal["closed", "settled", "all"]
"""What to seal: the chapters that topic or size has closed, all but a running step, or that too.

An idle log is always sealed whole.
"""


class ArchiveSettings(config.Section, frozen=True):
    section: ClassVar[str] = "archive"
    chapter_tokens: Annotated[int, msgspec.Meta(ge=100, description="The size at which a chapter closes.")] = 8000
    idle_minutes: Annotated[
        int, msgspec.Meta(ge=0, description="A log that was quiet for this long is sealed to its end.")
    ] = 30


class ArchiveReport(msgspec.Struct):
    """What a run added."""

    logs: int = 0
    """The logs that were looked at."""
    sessions: int = 0
    """The logs among them that gave new chapters."""
    messages: int = 0
    chapters: int = 0
    artifacts: int = 0
    waiting: list[str] = []
    """The sessions whose last step is still running."""
    problems: list[Problem] = []

    @property
    def ok(self) -> bool:
        return not any(problem.severity == "error" for problem in self.problems)


class Archiver:
    """Archives logs into one workspace, within a batch."""

    def __init__(self, catalog: Catalog, tombstones: Tombstones, batch: Batch, report: ArchiveReport) -> None:
        self.catalog = catalog
        self.tombstones = tombstones
        self.batch = batch
        self.report = report
        self.settings = config.load(catalog.store.home, ArchiveSettings)
        forgotten = tombstones.forgotten(catalog.store)
        self._forgotten_sessions = {(session.host, session.session) for session in forgotten}
        self.forgotten_messages = {key for session in forgotten for key in session.messages}

    def archive(self, log: Log, seal: Seal = "settled", on_bytes: Callable[[int], None] = lambda _: None) -> None:
        """`on_bytes` hears how far into the file the run has come."""
        owners = {log.session, log.parent if log.relation == "subagent" else None}
        if any((log.host, owner) in self._forgotten_sessions for owner in owners):
            return
        try:
            status = log.path.stat()
        except OSError as error:
            self.report.problems.append(unreadable(log.path, error))
            return
        _Run(self, log, status).run(seal, on_bytes)
        if self.batch.is_full:
            self.batch.commit()


def unreadable(path: object, error: OSError) -> Problem:
    return Problem("error", "bad-log", f"Cannot read it: {error.strerror}.", str(path))


class _Run:
    """One pass over one log."""

    def __init__(self, archiver: Archiver, log: Log, status: os.stat_result) -> None:
        self._archiver = archiver
        self._catalog = catalog = archiver.catalog
        self._log = log
        self._status = status
        saved = progress.load(catalog, log.path)
        self._name = saved.log if saved and saved.log.partition(".")[0] == log.name else log.name
        self._notes = Notes(log.path, saved.resume_at(log.path, status) if saved else Cursor())
        self._work = saved.work if saved and self._notes.end.offset else Work()
        self._session = catalog.add_session(log.host, log.session, log.parent, log.relation)
        self._renderer = Renderer(
            log.cwd, archiver.tombstones, catalog.store, archiver.batch.stage_artifact, self._notes
        )
        self._cutter = Cutter(archiver.settings.chapter_tokens)
        self._open_keys: set[int] = set()
        self._repeated: dict[int, None] = {}
        self._first = 0
        self._next_range: float = -math.inf
        self._was_read = True

    def run(self, seal: Seal, on_bytes: Callable[[int], None]) -> None:
        report, batch = self._archiver.report, self._archiver.batch
        chapters_before = report.chapters
        for message in self._messages():
            if message.key not in self._archiver.forgotten_messages:
                self._work.note(message)
            if entry := self._fresh(message):
                if entry.seq >= self._next_range:
                    self._seal(self._cutter.flush(), up_to_next_range=True)
                    self._find_place(entry.seq)
                self._seal(self._cutter.add(entry))
                if batch.is_full:
                    self._save(done=False)
                    batch.commit()
                    on_bytes(self._notes.end.offset)
        is_idle = time.time() - self._status.st_mtime >= 60 * self._archiver.settings.idle_minutes
        is_running = self._renderer.is_running and seal != "all" and not is_idle
        if seal != "closed" or is_idle:
            self._seal(self._cutter.flush(keep_last_step=is_running), up_to_next_range=not is_running)
            if is_running:
                report.waiting.append(self._log.session)
        elif not is_running:
            self._seal(self._cutter.end_turn())
        self._save(done=self._was_read and self._cutter.first_open is None)
        report.sessions += report.chapters > chapters_before
        report.problems += self._notes.problems
        if unknown := self._notes.unknown:
            kinds = ", ".join(f"{one_line(kind, 60)} ({times})" for kind, times in unknown.most_common(10))
            text = f"{count(unknown.total(), 'record')} of a type that this version does not know: {kinds}."
            report.problems.append(Problem("warning", "unknown-record", text, str(self._log.path)))

    def _messages(self) -> Iterator[Message]:
        try:
            yield from hosts.read(self._log, self._notes)
        except OSError as error:
            self._was_read = False
            self._notes.problems.append(unreadable(self._log.path, error))

    def _fresh(self, message: Message) -> Entry | None:
        if not message.blocks:
            self._renderer.end_turn()
        elif chapter := self._catalog.chapter_with(message.key):
            self._repeated[chapter] = None
        elif message.key not in self._open_keys and message.key not in self._archiver.forgotten_messages:
            self._open_keys.add(message.key)
            if (origin := handed_over(message.blocks[0])) and origin[0] != self._log.session:
                self._session = self._catalog.add_session(self._log.host, self._log.session, *origin)
            return self._renderer.render(message)
        return None

    def _find_place(self, seq: int) -> None:
        """Find the free range around `seq`. If it is taken, the log was rewritten, and its ranges start anew."""
        if self._repeated and not self._session.parent:
            self._infer_parent()
        ledger, session = self._catalog.ledger, self._session.id
        ranges = "FROM chapters WHERE session = ? AND log = ? AND last"
        revision = 1
        while (ahead := ledger.value(f"SELECT min(first) {ranges} >= ?", session, self._name, seq)) is not None:
            if ahead > seq:
                break
            revision += 1
            self._name = f"{self._log.name}.{revision}"
        self._next_range = math.inf if ahead is None else ahead
        last = ledger.value(f"SELECT max(last) {ranges} < ?", session, self._name, seq)
        self._first = min(seq, 1) if last is None else last + 1

    def _infer_parent(self) -> None:
        """A log that opens with another session's messages is its fork, even if the host does not say so."""
        own = self._session
        source = self._catalog.sessions("id = (SELECT session FROM chapters WHERE id = ?)", [*self._repeated][-1])[0]
        if source.name != own.name and source.parent != own.name:
            self._session = self._catalog.add_session(own.host, own.name, source.name, "fork")

    def _seal(self, closed: Iterable[list[Turn]], *, up_to_next_range: bool = False) -> None:
        session, report = self._session, self._archiver.report
        chapters = list(closed)
        for turns in chapters:
            last = max(self._first, *[entry.seq for turn in turns for entry in turn.entries])
            if up_to_next_range and turns is chapters[-1] and math.isfinite(self._next_range):
                last = int(self._next_range) - 1
            chapter = compose(session.place(self._name, self._first, last), turns)
            name = f"{self._catalog.next_number(session.folder):03d}-{slug_of(chapter.front.title)}.md"
            self._archiver.batch.add_chapter(f"{session.folder}/chapters/{name}", chapter)
            self._open_keys.difference_update(chapter.keys)
            self._first = last + 1
            report.chapters += 1
            report.messages += len(chapter.keys)

    def _save(self, *, done: bool) -> None:
        ledger, session, status, path = self._catalog.ledger, self._session.id, self._status, self._log.path
        cursor = waiting.restart if (waiting := self._cutter.first_open) else self._notes.end
        identity = (status.st_size, status.st_mtime_ns, status.st_ino)
        work = self._work.cleaned(self._renderer.clean)
        reached = progress.Progress(*identity, cursor, progress.fingerprint(path, cursor), self._name, done, work)
        progress.save(self._catalog, path, session, reached)
        if self._repeated:
            others = "SELECT ?1, id FROM chapters WHERE session != ?1 AND id IN (SELECT value FROM json_each(?2))"
            ledger.run(f"INSERT OR IGNORE INTO repeats {others}", session, as_json(list(self._repeated)))
        if self._notes.title:
            title = one_line(self._renderer.clean(self._notes.title), 100)
            ledger.run("UPDATE sessions SET title = ? WHERE id = ?", title, session)
