"""The file at a remote's root that says what the remote is for, in which format, and whether it is encrypted."""

import msgspec

from chapterhouse.base.errors import NewerFormatError
from chapterhouse.remote.seam import DamagedError, Remote, Write

FILE_NAME = "chapterhouse.json"
FORMAT = 1


class _Versioned(msgspec.Struct, frozen=True):
    format: int


class Marker(_Versioned, frozen=True):
    purpose: str
    encrypted: bool

    def as_write(self) -> Write:
        return FILE_NAME, msgspec.json.encode(self) + b"\n"


def read_marker(remote: Remote, head: str | None) -> Marker | None:
    data = remote.read(head, FILE_NAME) if head else None
    if data is None:
        return None
    try:
        if (found := msgspec.json.decode(data, type=_Versioned).format) > FORMAT:
            raise NewerFormatError("The remote", found, FORMAT)
        return msgspec.json.decode(data, type=Marker)
    except (ValueError, RecursionError) as error:
        raise DamagedError(
            f"{FILE_NAME} on the remote is damaged: {error}.", "Revert the commit that changed it."
        ) from None
