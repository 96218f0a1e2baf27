"""Durable writes. A reader sees the old file or the whole new one, also after a kill or a power cut."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

# Past this many files, one flush of the whole disk cache is several times cheaper than a flush for each.
_FLUSH_ALL_FROM = 200


def flush(paths: Collection[Path]) -> None:
    """Wait until these files, or these folders' entries, are on the disk."""
    if sys.platform == "linux" and len(paths) >= _FLUSH_ALL_FROM:
        os.sync()
        return
    for path in paths:
        if os.name == "nt" and path.is_dir():
            continue  # Windows cannot open a folder, and journals its entries anyway
        descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def replacing(path: Path, *, mode: int = 0o666, staging: Path | None = None) -> Iterator[BinaryIO]:
    """Write a file that replaces `path` when the block ends without an error.

    It takes no lock: of two writers, the later one wins. A kill may leave a `.*.tmp` file in `staging`, which is
    the target's folder unless given, and must be on the same file system.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = (staging or path.parent) / f".{os.urandom(8).hex()}.tmp"
    try:
        with open(temporary, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    flush([path.parent])


def write_file(path: Path, data: bytes, *, mode: int = 0o666) -> None:
    """Replace `path` with `data`, as `replacing` does."""
    with replacing(path, mode=mode) as file:
        file.write(data)


def second_name(source: Path, target: Path) -> None:
    """Give `source` a second name: a hard link, else a copy. `target` must not exist."""
    try:
        os.link(source, target)
    except (FileExistsError, FileNotFoundError):
        raise
    except OSError:
        if os.path.lexists(target):
            raise FileExistsError(target) from None
        import shutil

        with source.open("rb") as original, replacing(target) as copy:
            shutil.copyfileobj(original, copy)
