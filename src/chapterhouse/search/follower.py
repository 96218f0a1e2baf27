"""Keeps an index in step with an archive run. For a long run, a second process does that on another core."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from chapterhouse.archive.catalog import Catalog
from chapterhouse.base.ledger import Ledger
from chapterhouse.search.index import Index

_WORTH_A_PROCESS_BYTES = 20 * 2**20


@contextmanager
def following(catalog: Catalog, log_bytes: int) -> Iterator[Callable[[], None]]:
    """Yields what to call after each commit to the ledger. When the block ends, the index is complete."""
    if log_bytes < _WORTH_A_PROCESS_BYTES or os.cpu_count() == 1:
        yield lambda: None
    else:
        # -P: the current folder may be a stranger's clone, so nothing is imported from it.
        command = [sys.executable, "-P", "-m", __name__, str(catalog.store.home), str(catalog.store.workspace)]
        with subprocess.Popen(command, 0, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:

            def wake() -> None:
                with suppress(OSError):  # if it failed, the update below does its work or names the cause
                    assert process.stdin
                    process.stdin.write(b"\n")

            yield wake
    Index(catalog).update()


def _follow(home: str, workspace: str) -> None:
    if sys.platform != "win32":
        os.nice(5)  # its threads must not take the core of the run that feeds it
    with Ledger(Path(home)) as ledger, Index(Catalog(ledger, Path(workspace))).feeding() as feeder:
        for _ in sys.stdin:
            feeder.feed()


if __name__ == "__main__":
    _follow(*sys.argv[1:])
