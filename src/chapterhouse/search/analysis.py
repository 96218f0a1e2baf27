"""How text becomes terms, alike for the index and for a query."""

import re
import unicodedata
from functools import cache, lru_cache
from itertools import chain

import tantivy

from chapterhouse.base.text import UNSPACED

TOKENIZER = "chapterhouse"
PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
"""One part of an identifier such as `parseHTTPHeader2`."""
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")
_COMPOUND = re.compile(rb"[A-Za-z0-9]_+[A-Za-z0-9]|[a-z0-9][A-Z]|[A-Z]{2}[a-z]")
_MAYBE_COMPOUND = re.compile(rb" ([^ ][a-z0-9]*+[A-Z_][^ ]*+)")
_WORD_BYTES = bytes(code if code < 128 and (chr(code).isalnum() or chr(code) == "_") else 32 for code in range(256))
_ASCII = bytes(range(128))
_LONGEST_TERM = 130
_LONGEST_IDENTIFIER = 60
_MONTHS = "January February March April May June July August September October November December".split()


@cache
def analyzer() -> tantivy.TextAnalyzer:
    builder = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    for step in (
        tantivy.Filter.remove_long(_LONGEST_TERM),
        tantivy.Filter.lowercase(),
        tantivy.Filter.ascii_fold(),
        tantivy.Filter.stemmer("english"),
    ):
        builder = builder.filter(step)
    return builder.build()


@lru_cache(maxsize=4096)
def terms_of(text: str) -> tuple[str, ...]:
    return tuple(analyzer().analyze(prepared(text)))


def prepared(text: str) -> str:
    """Text in one Unicode form, with each Chinese, Japanese or Korean character as a word of its own."""
    rest = "" if text.isascii() else text.encode().translate(None, _ASCII).decode()
    if any(_stands_in_words(character) for character in set(rest)):
        return _NOT_ASCII.sub(lambda run: _prepared_run(run[0]), text)
    for character in set(rest):  # most text has only a few symbols, and this is several times faster
        if _prepared_run(character) != character:
            text = text.replace(character, _prepared_run(character))
    return text


@lru_cache(maxsize=4096)
def _stands_in_words(character: str) -> bool:
    return unicodedata.category(character) in ("Lo", "Lm") or bool(unicodedata.combining(character))


@lru_cache(maxsize=1024)
def _prepared_run(run: str) -> str:
    spaced = (f" {c} " if is_unspaced(c) else c for c in unicodedata.normalize("NFKC", run))
    return "".join([character for character in spaced if not "\u0300" <= character <= "\u036f"])


def is_unspaced(character: str) -> bool:
    # A character class of this size takes `re` milliseconds to compile, on every search.
    return any(UNSPACED[at] <= character <= UNSPACED[at + 2] for at in range(0, len(UNSPACED), 3))


def other_forms(data: bytes) -> list[str]:
    """For each identifier in a text, the forms that the tokenizer misses: its parts, and the whole."""
    words = set(_MAYBE_COMPOUND.findall(b" " + data.translate(_WORD_BYTES)))
    return list(chain.from_iterable(map(_forms, words)))


@lru_cache(maxsize=2**17)
def _forms(word: bytes) -> tuple[str, ...]:
    if len(word) > _LONGEST_IDENTIFIER or not _COMPOUND.search(word):
        return ()
    text = word.decode()
    parts = PART.findall(text)
    whole = (text.replace("_", ""),) if "_" in text else ()
    return whole if text.islower() or text.isupper() else (*whole, " ".join(parts))


def date_words(time: str) -> str:
    """`2023-05-08T…` as `8 May 2023`, which is how people ask for it."""
    date = re.match(r"(\d{4})-(0[1-9]|1[0-2])-(\d\d)", time)
    return f"{int(date[3])} {_MONTHS[int(date[2]) - 1]} {date[1]}" if date else ""
