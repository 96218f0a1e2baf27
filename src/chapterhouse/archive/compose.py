"""Closed turns become a chapter."""

from collections import Counter
from collections.abc import Iterable, Sequence

import msgspec

from chapterhouse.archive.chapter import Chapter, Collection, Front
from chapterhouse.archive.cutter import Turn
from chapterhouse.archive.markdown import inline
from chapterhouse.archive.titles import title_of

_TOPICS = 8
_FILES = 40
_PER_COLLECTION = 8


def compose(place: Front, turns: Sequence[Turn]) -> Chapter:
    """`place` says which range of which log this is. The rest of the frontmatter comes from the turns."""
    entries = [entry for turn in turns for entry in turn.entries]
    topics = _most_used((turn.terms for turn in turns), _TOPICS)
    files = _most_used((turn.files for turn in turns), _FILES)
    title = title_of(entries, topics, files)
    times = sorted(entry.time for entry in entries if entry.time) or [""]
    front = msgspec.structs.replace(place, title=title, topics=topics, files=files, started=times[0], ended=times[-1])
    return Chapter(
        front,
        "\n\n".join([heading(title), *[entry.markdown for entry in entries]]) + "\n",
        [_collection(turn) for turn in turns],
        list(dict.fromkeys(path for entry in entries for path in entry.artifacts)),
        [entry.key for entry in entries],
    )


def heading(title: str) -> str:
    return f"# {inline(title)}"


def _collection(turn: Turn) -> Collection:
    files, commands, terms = (_most_used([used], _PER_COLLECTION) for used in (turn.files, turn.commands, turn.terms))
    return Collection(turn.entries[0].seq, files, commands, terms)


def _most_used(counters: Iterable[Counter[str]], limit: int) -> list[str]:
    total: Counter[str] = Counter()
    for counter in counters:
        total.update(counter)
    return sorted(total, key=total.__getitem__, reverse=True)[:limit]
