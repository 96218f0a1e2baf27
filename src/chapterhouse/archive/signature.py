"""What a turn is about: the files it touched, the commands it ran, and the words it used."""

import re
from collections import Counter
from collections.abc import Sequence

from chapterhouse.base.text import UNSPACED

_FILE_ARGUMENTS = frozenset({"file_path", "filePath", "notebook_path", "path", "file", "filename"})
_COMMAND_ARGUMENTS = frozenset({"command", "cmd", "command[2]"})
_PATCHED = re.compile(r"^\*\*\* (?:Add|Update|Delete) File: (.+)$", re.MULTILINE)
_SOURCE_FILE = re.compile(
    r"(?<![^\s'\"=])[\w./@-]{1,200}\.(?:py|pyi|[cm]?[jt]sx?|go|rs|java|kt|rb|php|swift|c|cc|cpp|h|hpp|cs|sh|sql|md|rst"
    r"|txt|json|ya?ml|toml|html|s?css|vue|svelte|ex|lua|tf|proto|xml|csv|ini|cfg|mod)(?![^\s'\";:)|&])"
)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_COMMAND = re.compile(r"(?:^|[;&|])\s*(?:\w+=\S*\s+)*(?:[\w./-]*/)?([A-Za-z][\w.-]*)(?: +([a-z][a-z-]+)(?!\S))?")
_WITH_VERBS = frozenset("git gh npm npx pnpm yarn bun cargo go docker kubectl uv pip make just mise brew".split())
_TRIVIAL = frozenset("cd ls cat echo head tail sed grep rg find wc nl pwd sort true for do done if then fi".split())
_WORD = re.compile(rf"[^\W\d_{UNSPACED}][^\W{UNSPACED}]{{2,39}}")
_PAIRS = re.compile(rf"(?=([{UNSPACED}]{{2}}))")
_COMMON = frozenset(
    """about above actually add added after again against all already also always and another any anything are around
    back based because been before being below better between both but can cannot change changes check could current
    currently did didn does doesn doing don done down each else enough etc even every everything file files find first
    fine for found from get gets getting give going good got great had has have having help her here him his how
    instead into isn its itself just keep know last left let lets like likely line lines look looking looks made make
    makes many may maybe might more most much must need needed needs new next not nothing now off okay once one only
    other our out over own perfect please quite rather read ready really right run running same say see seems set she
    should show since some something start still such sure take than thank thanks that the their them then there these
    they thing things think this those through too try two under until update updated use used user users uses using
    very want was way well were what when where whether which while who why will with within without work working works
    would yeah yes yet you your continue proceed ahead http https com
    aber auch bitte das dass dem den der die ein eine einen für ich ist mit nicht sich sie und von wie wir
    avec ces dans des est les mais pas pour que qui sur une vous como con del las los para por una não uma
    как что это для все так""".split()
)
_READ_CHARACTERS = 1500
_HEX = "0123456789abcdef"


def terms(text: str) -> Counter[str]:
    """The telling words at the start of a text, without hashes. Chinese, Japanese and Korean count in pairs."""
    text = text[:_READ_CHARACTERS].replace("[REDACTED:", " the").lower()
    found = Counter(
        [word for word in _WORD.findall(text) if word not in _COMMON and (len(word) < 12 or word.strip(_HEX))]
    )
    if not text.isascii():
        found.update(_PAIRS.findall(text))
    return found


def files_and_commands(arguments: Sequence[tuple[str, str]], cwd: str) -> tuple[list[str], list[str]]:
    """What a tool call names. Files in the session's folder are given relative to it."""
    files, commands = [], []
    for name, value in arguments:
        if name in _FILE_ARGUMENTS:
            if "\n" not in value and 0 < len(value) < 300 and (name != "path" or "." in value[1:][-8:]):
                files.append(value)
        elif "*** Begin Patch" in value[:100]:
            files += [path.strip()[:300] for path in _PATCHED.findall(value)]
        elif name in _COMMAND_ARGUMENTS:
            line = value[:500].partition("\n")[0]
            files += _SOURCE_FILE.findall(line)
            for program, verb in _COMMAND.findall(_QUOTED.sub("", line)):
                if program not in _TRIVIAL:
                    commands.append(f"{program} {verb}" if verb and program in _WITH_VERBS else program)
    base = cwd.replace("\\", "/").rstrip("/") + "/" if cwd else ""
    return [path.replace("\\", "/").removeprefix(base).removeprefix("./") for path in files], commands
