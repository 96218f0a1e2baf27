"""Checks an index's files. tantivy ends each with a CRC, but never looks at it: a flipped bit just changes results."""

import json
import zlib
from pathlib import Path

from chapterhouse.base.errors import SearchIndexError
from chapterhouse.base.home import locked
from chapterhouse.search.index import Index, translated_errors

_PARTS = ("fast", "fieldnorm", "idx", "pos", "store", "term")


def check(index: Index) -> None:
    store = index.catalog.store
    with locked(store.home, f"index-{store.name}"), translated_errors(index.folder):
        if not index.reached():
            return
        index.open()
        for segment in json.loads((index.folder / "meta.json").read_bytes())["segments"]:
            for part in _PARTS:
                if not _is_sound(file := index.folder / f"{segment['segment_id'].replace('-', '')}.{part}"):
                    raise SearchIndexError(f"The search index's file {file} is damaged.")


def _is_sound(path: Path) -> bool:
    """A file is its content, a JSON footer, the footer's length, and four magic bytes."""
    try:
        with path.open("rb") as file:
            end = file.seek(-8, 2)
            left = file.seek(end - (length := int.from_bytes(file.read(4), "little")))
            wanted, found = json.loads(file.read(length))["crc"], 0
            file.seek(0)
            while chunk := file.read(min(left, 2**20)):
                found, left = zlib.crc32(chunk, found), left - len(chunk)
            return bool(found == wanted)
    except (OSError, ValueError, LookupError, TypeError):
        return False
