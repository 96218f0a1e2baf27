"""Finds logs, and the workspace that each belongs to."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from chapterhouse import hosts
from chapterhouse.archive import progress
from chapterhouse.archive.archiver import unreadable
from chapterhouse.archive.catalog import Catalog
from chapterhouse.archive.exchange import localized
from chapterhouse.archive.store import labels
from chapterhouse.base.errors import ChapterhouseError, Problem
from chapterhouse.base.ledger import Ledger
from chapterhouse.base.paths import repository_top, workspace_root
from chapterhouse.base.text import printable
from chapterhouse.hosts.common import files_below
from chapterhouse.hosts.model import Log

_SUFFIXES = (".jsonl", ".jsonl.zst", ".jsonl.zstd")
_NOT_LOGS = ("history.jsonl", "session_index.jsonl")


def in_hosts(problems: list[Problem]) -> Iterator[Log]:
    """The logs in the hosts' own stores."""
    for host in hosts.HOSTS.values():
        yield from _identified(host.logs(), problems)


def named(paths: Iterable[Path], problems: list[Problem]) -> Iterator[Log]:
    """The logs that are these files, or lie in these folders."""
    for path in (path.expanduser().resolve() for path in paths):
        if not path.is_dir():
            yield from _identified([path], problems, is_named=True)
        elif files := list(files_below(path, _SUFFIXES)):
            yield from _identified(files, problems)
        else:
            problems.append(Problem("warning", "no-logs", "There is no session log in this folder.", str(path)))


def _identified(paths: Iterable[Path], problems: list[Problem], *, is_named: bool = False) -> Iterator[Log]:
    for path in paths:
        try:
            if path.is_symlink():
                problems.append(Problem("warning", "symlink", "Skipped a symbolic link.", str(path)))
            elif str(path).encode(errors="replace").decode() != str(path):
                problems.append(
                    Problem("error", "bad-log", "Its path is not in UTF-8. Rename it.", printable(str(path)))
                )
            elif path.stat().st_size == 0 or (path.name in _NOT_LOGS and not is_named):
                continue
            elif log := hosts.identify(path):
                yield log
            elif not hosts.is_unfinished(path):
                text = f"Its first lines are not those of a log of {', '.join(hosts.HOSTS)}, in UTF-8."
                problems.append(Problem("error" if is_named else "warning", "not-a-log", text, str(path)))
        except OSError as error:
            problems.append(unreadable(path, error))
        except ChapterhouseError as error:
            problems.append(Problem("error", error.code, str(error), str(path)))


def by_workspace(ledger: Ledger, logs: Iterable[Log]) -> dict[Path, list[Log]]:
    """Sort logs into the workspaces where they were written. A log that names no folder belongs to none."""
    known = {Path(label.workspace) for label in labels(ledger.home)}
    roots: dict[str, Path] = {}
    grouped: dict[Path, list[Log]] = {}
    for log in localized(ledger, logs):
        if log.cwd not in roots:
            roots[log.cwd] = _root_of(Path(log.cwd.replace("\0", "") or "no-folder"), known)
        root = roots[log.cwd]
        if not root.is_absolute() or not os.path.isdir(root):  # the project has moved, or lies on another device
            holders = ledger.column(
                "SELECT root FROM workspaces w JOIN sessions s ON s.workspace = w.id WHERE name = ? AND host = ?",
                *(log.session, log.host),
            )
            root = next((Path(holder) for holder in holders if os.path.isdir(holder)), root)
        if log.cwd or log.started:
            grouped.setdefault(root, []).append(log)
    return grouped


def _root_of(cwd: Path, known: set[Path]) -> Path:
    if not cwd.is_absolute():
        return cwd
    if os.path.isdir(cwd):
        return workspace_root(cwd)
    cwd = Path(os.path.realpath(cwd))
    top = repository_top(cwd)
    # A removed worktree inside its repository stays a workspace of its own.
    gone = (place for place in (cwd, *cwd.parents) if place in known and not os.path.isdir(place))
    return next(gone, top or cwd)


def pending(catalog: Catalog, logs: Sequence[Log]) -> dict[Log, int]:
    """The logs that may have something new, with their unread bytes. Each comes after those it can repeat."""
    parents = {log.session: log.parent for log in logs}

    def depth(session: str | None) -> int:
        seen = set()
        while session and session not in seen:
            seen.add(session)
            session = parents.get(session)
        return len(seen)

    sizes = {}
    for log in logs:
        try:
            status = log.path.stat()
        except FileNotFoundError:
            continue  # the host has just moved it
        saved = progress.load(catalog, log.path)
        if not (saved and saved.done and saved.is_current(status)):
            sizes[log] = (status.st_size, max(0, status.st_size - (saved.cursor.offset if saved else 0)))
    order = sorted(sizes, key=lambda log: (depth(log.session), log.started, log.name, sizes[log], log.path))
    return {log: sizes[log][1] for log in order}
