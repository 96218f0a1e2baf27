"""This device's random id, by which a remote knows who wrote what."""

import os
from pathlib import Path

from chapterhouse.base.errors import ConfigError
from chapterhouse.base.files import write_file
from chapterhouse.base.home import locked

FILE_NAME = "device-id"


def known_device(home: Path) -> str | None:
    try:
        text = (home / FILE_NAME).read_text(encoding="utf-8-sig", errors="replace").strip().lower()
    except FileNotFoundError:
        return None
    if len(text) != 32 or text.strip("0123456789abcdef"):
        raise ConfigError(f"{home / FILE_NAME} is not 32 hexadecimal digits.", "Delete it to get a new id.")
    return text


def device_id(home: Path) -> str:
    """The id, which is made on first use."""
    if found := known_device(home):
        return found
    with locked(home, "device"):
        if not (found := known_device(home)):
            found = os.urandom(16).hex()
            write_file(home / FILE_NAME, f"{found}\n".encode())
        return found
