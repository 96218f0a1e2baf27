"""Finds credentials and replaces each with a visible marker.

A false alarm destroys text for good, so a rule needs a vendor's prefix, or a secret's name and a random-looking value.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

_UUID = re.compile(rb"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_PLACEHOLDER = re.compile(rb"(?i)^(\$|%|<|\{|\[?REDACTED|\*+$|x+$|(pass(word|wd)?|pwd|secret|token)$)")


def marker(kind: str) -> str:
    return f"[REDACTED:{kind}]"


def _changes(value: bytes) -> int:
    """How often a value switches between digits and letters, or from small to capital letters after a short run."""
    runs = re.findall(rb"[0-9]+|[A-Z]?[a-z]+|[A-Z]+", value)
    return sum(len(left) < 3 or len(right) < 3 for left, right in pairwise(runs))


def _looks_random(value: bytes) -> bool:
    return _changes(value) >= 5 and bool(re.search(rb"[0-9]", value)) and not _UUID.fullmatch(value)


def _is_literal(value: bytes) -> bool:
    return not _PLACEHOLDER.match(value)


def _is_password(value: bytes) -> bool:
    is_code = re.search(rb"\$\(|\$?\{\w|\w\(\)?$|^[A-Za-z_]\w*(\.\w+)+$|^[/~.]", value)
    return _is_literal(value) and not is_code and bool(re.search(rb"[0-9]", value) and re.search(rb"[A-Za-z]", value))


def _is_bare_password(value: bytes) -> bool:
    """Without quotes it may be a variable, a call or a type."""
    is_code = re.search(rb"[(\[{<]", value) or (re.fullmatch(rb"[A-Za-z_]\w*", value) and not _looks_random(value))
    return not is_code and _is_password(value)


def _is_token(value: bytes) -> bool:
    return _looks_random(value) and not re.fullmatch(rb"[0-9a-f]{40}|[0-9a-f]{64}", value)


class _Rule(NamedTuple):
    kind: str
    pattern: str
    """Its one group is the credential."""
    applies: Callable[[bytes], bool] = bool


# A token starts after any character but a letter or digit, or after an escape: of a string, a colour or a URL.
_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|\[[0-9;]*[mK]|%[0-9A-F]{2})"
_IS = r"""\\?["']?[ \t]*(?::=|=>|[:=])[ \t]*"""
_KEY_BODY = r"(?:[A-Za-z0-9+/=\s:,>→\"'-]|\\[nr])"
_PREFIXED = {
    "anthropic-key": r"sk-ant-[A-Za-z0-9_-]{20,}",
    "api-key": r"sk-(?:proj|svcacct|admin|or-v1)-[A-Za-z0-9_-]{20,}|sk-[A-Za-z0-9]{20,}|(?:xai-|gsk_)[A-Za-z0-9]{40,}",
    "github-token": r"gh[pousr]_[A-Za-z0-9]{30,}|github_pat_[A-Za-z0-9_]{22,}",
    "gitlab-token": r"gl(?:pat|dt|rt|ptt)-[A-Za-z0-9_-]{20,}",
    "aws-key": r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    "google-key": r"AIza[A-Za-z0-9_-]{35}|ya29\.[A-Za-z0-9_-]{30,}|GOCSPX-[A-Za-z0-9_-]{24,}",
    "slack-token": r"(?:xox[abeprs]|xapp)-[A-Za-z0-9-]{10,}|hooks\.slack\.com/services/[A-Za-z0-9/]{24,}",
    "stripe-key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}|whsec_[A-Za-z0-9]{24,}",
    "registry-token": r"(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[A-Za-z0-9_-]{30,}|dckr_pat_[A-Za-z0-9_-]{24,}",
    "service-key": r"SG\.[\w-]{20,}\.[\w-]{30,}|dop_v1_[a-f0-9]{64}|hvs\.[\w-]{24,}|shpat_[a-f0-9]{32}",
    "age-key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "jwt": r"eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}",
}
_RULES = [
    _Rule(
        "private-key",
        rf"(-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:{_KEY_BODY}{{32,}}?-----END [A-Z ]+-----"
        r"|(?:(?:\s|\\[nr])+[A-Za-z0-9+/=]{32,})+))",
    ),
    *[_Rule(kind, f"{_START}({pattern})") for kind, pattern in _PREFIXED.items()],
    _Rule(
        "password", r"""://[^\s/:@"'<>]*:([^\s/@"'<>]{3,})@(?:[^s\W]|\[|s[^h]|sh[^a]|sha[^2])""", _is_literal
    ),  # no digest
    _Rule("token", rf"""(?i:authorization){_IS}\\?["']?(?i:bearer|basic|token) ([\w.~+/=-]{{16,}})""", _looks_random),
    _Rule("token", r"Bearer ([\w.~+/=-]{24,})", _looks_random),
    _Rule("aws-key", rf"""(?i:secret_?access_?key){_IS}\\?["']?([A-Za-z0-9+/]{{40}})"""),
    _Rule(
        "secret",
        rf"""(?i:secret|(?:api|access|secret|private|account|auth)[_-]?(?:key|token)){_IS}\\?["']?([\w+/=-]{{16,}})""",
        _looks_random,
    ),
    _Rule("secret", rf"""(?i:token){_IS}\\?["']?([\w+/=-]{{16,}})""", _is_token),
    _Rule("password", rf"""(?i:password|passwd){_IS}\\?["']([^\s"'\\]{{8,}})\\?["']""", _is_password),
    _Rule("password", r"""(?:PASSWORD|PASSWD|-password)=([^\s"'`\\,;&()\[{]{8,})""", _is_password),
    _Rule("password", rf"""(?i:password|passwd){_IS}([^\s"'`\\,;&)]{{8,}})""", _is_bare_password),
]


@cache
def _detector() -> Any:
    """All rules as one automaton, which says in a single pass which of them match."""
    import re2

    detector = re2.Set.SearchSet(_options())
    for rule in _RULES:
        detector.Add(rule.pattern.encode())
    detector.Compile()
    return detector


@cache
def _compiled(pattern: str) -> Any:
    import re2

    return re2.compile(pattern.encode(), _options())


def _options() -> Any:
    import re2

    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = 32 * 2**20
    return options


def may_hold_credentials(text: str) -> bool:
    return bool(_detector().Match(text.encode()))


def redact(text: str, label: str = "") -> str:
    """`text` without its credentials. `label` is the name that it is the value of, if it has one."""
    prefix = f"{label.upper()}=".encode() if label else b""
    data = prefix + text.encode()
    spans = []
    for index in sorted(_detector().Match(data) or ()):
        rule = _RULES[index]
        for match in _compiled(rule.pattern).finditer(data):
            if match.start(1) >= len(prefix) and rule.applies(match[1]):
                spans.append((match.start(1), index, match.end(1)))
    if not spans:
        return text
    pieces, done = [], len(prefix)
    for start, index, end in sorted(spans):
        if start >= done:
            pieces += [data[done:start], marker(_RULES[index].kind).encode()]
        done = max(done, end)
    return b"".join([*pieces, data[done:]]).decode(errors="backslashreplace")
