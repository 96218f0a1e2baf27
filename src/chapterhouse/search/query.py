"""What a person types, as clauses. There is no syntax to get wrong: all but a closed quotation is words."""

import re
import unicodedata
from itertools import groupby, pairwise
from typing import NamedTuple

from chapterhouse.base.errors import UsageError
from chapterhouse.search.analysis import PART, is_unspaced, terms_of

MAX_CHARACTERS = 4000
_QUOTED = re.compile('["“”]([^"“”]*)["“”]')
_EDGES = re.compile(r"^[\W_]+|(?:['’]s)?[\W_]*$")
_STOP_WORDS = frozenset(
    "a about an and are as at be been by can could did do does for from had has have he her his how i in is it its me "
    "my of on or our she should that the their them there they this to was we were what when where which who why will "
    "with would you your".split()
)


class Clause(NamedTuple):
    text: str
    forms: tuple[tuple[str, ...], ...]
    """The term sequences that each match it: an identifier is found whole, or by its parts in a row."""
    required: bool = False

    @property
    def is_literal(self) -> bool:
        """Its exact spelling says more than its terms do."""
        return len(self.forms) > 1 or len(self.forms[0]) > 1


def parse(query: str) -> list[Clause]:
    if len(query) > MAX_CHARACTERS:
        raise UsageError(f"The query has more than the limit of {MAX_CHARACTERS:,} characters.", "Shorten it.")
    query = unicodedata.normalize("NFKC", query.encode(errors="replace").decode())
    phrases = [Clause(text.strip(), (terms_of(text),), True) for text in _QUOTED.findall(query) if terms_of(text)]
    words = [clause for chunk in _QUOTED.sub(" ", query).split() for clause in _clauses(chunk)]
    telling = [clause for clause in words if clause.text.lower() not in _STOP_WORDS]
    return list({clause.forms: clause for clause in [*(telling or words), *phrases]}.values())


def _clauses(chunk: str) -> list[Clause]:
    clauses = []
    for unspaced, characters in groupby(chunk, is_unspaced):
        run = "".join(characters)
        pairs = ["".join(pair) for pair in pairwise(run)] if unspaced and len(run) > 2 else []
        for text in [_EDGES.sub("", run), *pairs]:
            forms = [terms_of(text)]
            if text.isascii() and not (text.isalnum() and (text.islower() or text.isupper())):
                forms += [terms_of(text.replace("_", "")), terms_of(" ".join(PART.findall(text)))]
            if forms := list(dict.fromkeys(filter(None, forms))):
                clauses.append(Clause(text, tuple(forms)))
    return clauses
