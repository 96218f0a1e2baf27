"""Finds a query's words in a page: the best passage's score, its best line, and a highlighted snippet.

Tokenizing every candidate would take longer than the search. So a term is looked for by its first letters, and only
the words found there are analyzed.
"""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from itertools import pairwise
from typing import NamedTuple

from chapterhouse.base.text import ELLIPSIS
from chapterhouse.search.analysis import PART, is_unspaced, terms_of
from chapterhouse.search.query import Clause

K1 = 1.2
_PASSAGE_CHARACTERS = 600
_NEIGHBOURLY = 20
_SNIPPET_CHARACTERS = 240
_MATCHES_PER_TERM = 300
# What one more match of a term adds to a passage's BM25 score, by how many it has already.
_GAINS = [(K1 + 1) * ((n + 1) / (n + 1 + K1) - n / (n + K1)) for n in range(3 * _MATCHES_PER_TERM)]
_WORD = re.compile("(?:[^\\W_]|[\u0300-\u036f])+")
_FOLDED = re.compile("[\xc0-\u024f\u1e00-\u1eff\uff01-\uff5e]")


Match = tuple[int, int, int]
"""Where it starts, where it ends, and which clause it is of."""


class Passage(NamedTuple):
    score: float
    matches: list[Match]
    literal: float
    """A bonus for each identifier or phrase that the page has exactly as typed: more than its parts could score."""


def _folded(text: str) -> str:
    """Small letters without accents, at the same offsets."""
    return (text if text.isascii() else _FOLDED.sub(lambda match: _base_letter(match[0]), text)).lower()


@cache
def _base_letter(character: str) -> str:
    return (terms_of(character) or (unicodedata.normalize("NFKC", character),))[0][0]


class Finder:
    def __init__(self, clauses: Sequence[Clause], rarity: Mapping[str, float]) -> None:
        self._clauses = clauses
        self._weights = [max(rarity[term] for term in clause.forms[0]) for clause in clauses]
        self._bonuses = [
            (K1 + 1) * (weight + sum(rarity[term] for term in clause.forms[0]))
            for clause, weight in zip(clauses, self._weights, strict=True)
        ]
        self._starts = {form[0]: _start_of(form[0], clause.text) for clause in clauses for form in clause.forms}

    def best_passage(self, text: str) -> Passage:
        folded = _folded(text)
        found: set[Match] = set()
        literal = 0.0
        for index, clause in enumerate(self._clauses):
            spans = self._spelled(folded, _folded(clause.text)) if clause.is_literal else []
            literal += self._bonuses[index] if spans else 0
            spans = spans or [span for form in clause.forms for span in self._spans(text, folded, form)]
            found.update([(start, end, index) for start, end in spans])
        matches = sorted(found)
        weights, counts = self._weights, [0] * len(self._weights)
        best, score, span, first = 0.0, 0.0, (0, 0), 0
        for last, (start, _, added) in enumerate(matches):
            score += weights[added] * _GAINS[counts[added]]
            counts[added] += 1
            while start - matches[first][0] > _PASSAGE_CHARACTERS:
                dropped = matches[first][2]
                counts[dropped] -= 1
                score -= weights[dropped] * _GAINS[counts[dropped]]
                first += 1
            if score > best + 1e-9:
                best, span = score, (first, last + 1)
        inside = matches[span[0] : span[1]]
        # Words that follow each other in the query and in the text are more likely to mean the same there.
        pairs = {one[2] for one, two in pairwise(inside) if two[2] == one[2] + 1 and two[0] - one[1] <= _NEIGHBOURLY}
        return Passage(best + sum(min(weights[at : at + 2]) for at in pairs), inside, literal)

    def best_line(self, text: str, passage: Passage) -> tuple[int, str]:
        """The best line's number in `text`, from 0, and its snippet with each match between `**`."""
        lines: dict[int, list[Match]] = {}
        for match in passage.matches:
            lines.setdefault(text.rfind("\n", 0, match[0]) + 1, []).append(match)

        def worth(start: int) -> tuple[float, bool]:
            weight = sum(self._weights[clause] for clause in {match[2] for match in lines[start]})
            return round(weight, 6), start > 0  # a chapter's first line only repeats a prompt

        start = max(lines, key=worth, default=0)
        end = text.find("\n", start) % (len(text) + 1)
        return text.count("\n", 0, start), _snippet(text, start, end, lines.get(start, []))

    def _spelled(self, folded: str, wanted: str) -> list[tuple[int, int]]:
        spans = [(at, at + len(wanted)) for at in _occurrences(folded, wanted)]
        if is_unspaced(wanted[0]):
            return spans
        return [span for span in spans if not (_joins(folded[span[0] - 1 : span[0]]) or _joins(folded[span[1] :][:1]))]

    def _spans(self, text: str, folded: str, form: tuple[str, ...]) -> list[tuple[int, int]]:
        spans = []
        for start in _occurrences(folded, self._starts[form[0]]):
            word = _WORD.match(text, start, start + 200)
            length = word and _term_length(text[start - 1 : start], word[0], form[0])
            end = start + length if length else 0
            for term in form[1:]:
                word = _WORD.search(text, end, end + 200) if end else None
                end = word.start() + length if word and (length := _term_length("", word[0], term)) else 0
            if end:
                spans.append((start, end))
        return spans


def _start_of(term: str, typed: str) -> str:
    """The letters with which every word that has this stem starts."""
    words = _WORD.findall(_folded(typed))
    shared = next(term[:n] for n in range(len(term), -1, -1) if not n or any(w.startswith(term[:n]) for w in words))
    start = shared if len(shared) >= min(3, len(term)) else term
    return start[:-1] if len(start) > 3 and start[-1] in "eiy" else start


def _occurrences(text: str, wanted: str) -> list[int]:
    found: list[int] = []
    at = text.find(wanted)
    while at >= 0 and len(found) < _MATCHES_PER_TERM:
        found.append(at)
        at = text.find(wanted, at + 1)
    return found


def _joins(character: str) -> bool:
    return character.isascii() and (character.isalnum() or character == "_")


def _starts_word(before: str, word: str) -> bool:
    first = word[0]
    if not before.isalnum() or first.isdigit() != before.isdigit():
        return True
    if first.isupper():
        return not before.isupper() or word[1:2].islower()
    return not (before.isascii() and first.isascii()) and (is_unspaced(before) or is_unspaced(first))


@lru_cache(maxsize=4096)
def _term_length(before: str, word: str, term: str) -> int:
    """The length of `word`, or of its first part, if that has the stem `term` and a word starts after `before`."""
    part = PART.match(word)
    candidates = (word, part[0] if part else word[0]) if _starts_word(before, word) else ()
    return next((len(candidate) for candidate in candidates if terms_of(candidate) == (term,)), 0)


def _snippet(text: str, start: int, end: int, matches: Sequence[Match]) -> str:
    first = start
    if matches and end - start > _SNIPPET_CHARACTERS:
        first = max(start, min(matches[0][0] - _SNIPPET_CHARACTERS // 4, end - _SNIPPET_CHARACTERS))
        first = text.find(" ", first, matches[0][0]) + 1 or first if first > start else start
    last = min(end, first + _SNIPPET_CHARACTERS)
    pieces, done = [ELLIPSIS * (first > start)], first
    for begin, stop, _ in matches:
        if begin >= last or stop <= done:
            continue
        if len(pieces) > 1 and not text[done:begin].strip():  # neighbours share one highlight
            pieces[-1:] = [text[done:stop], "**"]
        else:
            pieces += [text[done:begin], "**", text[begin:stop], "**"]
        done = stop
    return " ".join("".join([*pieces, text[done:last], ELLIPSIS * (max(last, done) < end)]).split())
