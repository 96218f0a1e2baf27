"""The addresses of S3 and TreeDX remotes. No error repeats an address, because it may hold a secret."""

import os
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from chapterhouse.base.errors import UsageError
from chapterhouse.remote.address import Address

_NAME = r"[A-Za-z0-9_][A-Za-z0-9._-]*"
_SERVER = rf"https?://({_NAME}|\[[0-9A-Fa-f:]+\])(:\d{{1,5}})?(/{_NAME})*"
_S3_OPTIONS = {
    "endpoint": (_SERVER, "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"),
    "region": (_NAME, "AWS_REGION", "AWS_DEFAULT_REGION"),
}
_S3_FORM = "Write s3://BUCKET/PREFIX, or s3://BUCKET/PREFIX?endpoint=https://HOST&region=REGION."
_TREEDX_FORM = "Write treedx+https://HOST/REPOSITORY, with the repository's name in lower case."
_MAX_REASON_CHARS = 400


class Bucket(NamedTuple):
    name: str
    prefix: str
    options: dict[str, str]

    @classmethod
    def of(cls, address: Address) -> "Bucket":
        place, _, query = address.url.removeprefix("s3://").partition("?")
        name, _, prefix = place.partition("/")
        return cls(name, prefix, dict(parse_qsl(query)))


def s3_address(text: str) -> Address:
    """The environment's endpoint and region become part of it, so that a hook finds the server that was linked."""
    rest, _, query = text[len("s3://") :].partition("?")
    login, _, place = rest.rpartition("@")
    if not re.fullmatch(rf"{_NAME}(/{_NAME})*", place := place.rstrip("/")):
        raise UsageError("An S3 bucket and prefix hold letters, digits, dots, dashes and underscores.", _S3_FORM)
    if login and not re.fullmatch("[^:]+:.+", login):
        raise UsageError("An S3 login has two parts.", "Write s3://KEY:SECRET@BUCKET/PREFIX.")
    given, options = dict(parse_qsl(query, keep_blank_values=True)), []
    if given.keys() - _S3_OPTIONS.keys():
        raise UsageError("An S3 address takes only the options endpoint and region.", _S3_FORM)
    for name, (form, *variables) in _S3_OPTIONS.items():
        value = given.get(name, next(filter(None, map(os.environ.get, variables)), None))
        if value is not None:
            if not re.fullmatch(form, value := value.rstrip("/")):
                raise UsageError(f"The S3 {name}, in the address or in {variables[-2]}, is not valid.", _S3_FORM)
            options.append(f"{name}={value}")
    return Address(f"s3://{place}?{'&'.join(options)}".removesuffix("?"), login)


def treedx_address(text: str) -> Address:
    scheme, _, rest = text.partition("://")
    login, _, place = rest.rpartition("@")
    url = f"{scheme.lower()}://{place.rstrip('/')}"
    if not re.fullmatch(rf"treedx\+{_SERVER}/[a-z0-9][a-z0-9._-]{{0,127}}", url):
        raise UsageError("That is not the address of a TreeDX repository.", _TREEDX_FORM)
    return Address(url, login)


def safe_reason(text: str, *secrets: str) -> str:
    """A server's words as one short, printable line without the secrets, which a server may repeat."""
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return "".join(filter(str.isprintable, " ".join(text.split())[:_MAX_REASON_CHARS]))
