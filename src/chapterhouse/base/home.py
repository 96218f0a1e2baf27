"""The state folder, and the locks that processes take in it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chapterhouse.base.errors import BusyError

LOCK_PATIENCE_SECONDS = 600.0


def default_home() -> Path:
    """`$CHAPTERS_HOME`, else the platform's user data folder."""
    if named := os.environ.get("CHAPTERS_HOME"):
        return Path(named).expanduser().resolve()
    from platformdirs import user_data_path

    return user_data_path("chapterhouse", appauthor=False).resolve()


def make_home(home: Path) -> None:
    """Create the state folder for its owner alone: it holds whole conversations."""
    home.mkdir(mode=0o700, parents=True, exist_ok=True)


@contextmanager
def locked(home: Path, name: str, patience: float = LOCK_PATIENCE_SECONDS) -> Iterator[None]:
    """Hold the lock `name` against other processes and threads. It is not re-entrant, and a kill releases it."""
    import filelock  # imports asyncio, which a reading command must not pay for

    make_home(home)
    lock = filelock.FileLock(home / "locks" / f"{name}.lock")
    try:
        lock.acquire(timeout=patience, poll_interval=0.01)
    except filelock.Timeout:
        raise BusyError(f"Another chapters process is working on {name}.", "Try again when it has ended.") from None
    try:
        yield
    finally:
        lock.release()
