"""Links this device to a remote, and lets more keys into an encrypted one."""

import re
import shutil
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import msgspec

from chapterhouse.base import config
from chapterhouse.base.files import write_file
from chapterhouse.remote import providers
from chapterhouse.remote.age import AgeRemote, RepositoryKey
from chapterhouse.remote.keys import GET_A_KEY, Keyring, NoKeyError, normal_recipient
from chapterhouse.remote.marker import FORMAT, Marker, read_marker
from chapterhouse.remote.seam import Remote
from chapterhouse.sync.connection import (
    FALLBACK,
    PURPOSE,
    Login,
    NotEncryptedError,
    WrongRemoteError,
    cache_folder,
    device_write,
    login_file,
    transport,
)
from chapterhouse.sync.publish import persistently
from chapterhouse.sync.reports import LinkPlan
from chapterhouse.sync.run import Run
from chapterhouse.sync.settings import Link

_ORIGINAL = re.compile(r"device\.txt|(sessions|encrypted)/.*")
# What a forge offers to put into a new repository.
_HARMLESS = re.compile(r"(readme|licen[cs]e|copying)(\.\w+)?|\.git(ignore|attributes|keep)", re.IGNORECASE)
_ANOTHER_BRANCH = "Link an empty repository, or a new branch with --branch."


class _Finding(NamedTuple):
    head: str | None
    is_new: bool
    key: RepositoryKey | None


def link(run: Run, url: str, branch: str, *, encrypt: bool, apply: bool) -> LinkPlan:
    address = providers.parse(url)
    run.check_apart(*([Path(address.url)] if address.is_local else []))
    note = device_write(run.home)
    with closing(transport(run.home, address, branch, run.settings)) as remote:

        def attempt() -> _Finding:
            head, is_new, key = found = _inspect(run, remote, encrypt)
            if apply and is_new:
                members = [key.wrapped_for(one) for one in Keyring(run.home).recipients()] if key else []
                head = remote.commit(
                    head, [Marker(FORMAT, PURPOSE, bool(key)).as_write(), *members], "Set up session sync"
                )
            inner = AgeRemote(remote, key) if key else remote
            if apply and head and inner.read(head, note[0]) is None:
                inner.commit(head, [note], "Link a device")
            return found

        _, is_new, key = persistently(attempt)
    if apply:
        login_file(run.home).unlink(missing_ok=True)
        if address.login:
            saved = Login(url=address.url, login=address.login)
            write_file(login_file(run.home), msgspec.json.encode(saved), mode=0o600)
        new = Link(address.url, branch, encrypt or bool(key), key.fingerprint if key else "")
        config.update(run.home, Link, msgspec.structs.asdict(new))
    return LinkPlan(address.url, branch, bool(key), is_new, [FALLBACK] if encrypt and not key else [])


def unlink(run: Run) -> None:
    """Sessions stay where they are, here and on the remote."""
    config.update(run.home, Link, dict.fromkeys(Link.__struct_fields__))
    login_file(run.home).unlink(missing_ok=True)
    run.state.clear()
    shutil.rmtree(cache_folder(run.home), ignore_errors=True)


def add_member(run: Run, recipient: str) -> bool:
    """Wrap the remote's key for one more recipient. False if it is a member already."""
    recipient, connection = normal_recipient(recipient), run.connection

    def attempt() -> bool:
        connection.refresh()
        if not connection.link.key or not connection.head:
            raise NotEncryptedError("The linked remote is not encrypted.", "Link an empty branch with --encrypt.")
        identities = Keyring(run.home).identities()
        key = RepositoryKey.unlock(connection.transport, connection.head, identities, connection.link.key)
        write = key.wrapped_for(recipient)
        if connection.transport.read(connection.head, write[0]) is not None:
            return False
        connection.transport.commit(connection.head, [write], "Add a key")
        return True

    return persistently(attempt)


def _inspect(run: Run, remote: Remote, encrypt: bool) -> _Finding:
    keyring, may_fall_back = Keyring(run.home), run.settings.plaintext_fallback
    if encrypt and not keyring.recipients() and not may_fall_back:
        raise NoKeyError("Encryption needs a key, and this device has none.", GET_A_KEY)
    head = remote.fetch()
    marker = read_marker(remote, head)
    if head is None or marker is None:
        paths = [change.path for change in remote.changes(None, head)] if head else []
        if any(map(_ORIGINAL.fullmatch, paths)):
            raise WrongRemoteError(
                "That branch belongs to the dsh-session-sync plugin, and is never written to.",
                f"`chapters sync import URL` reads it. {_ANOTHER_BRANCH}",
            )
        if other := next((path for path in paths if not _HARMLESS.fullmatch(path)), None):
            raise WrongRemoteError(f"That branch holds other files, such as {other!r}.", _ANOTHER_BRANCH)
        return _Finding(head, True, RepositoryKey() if encrypt and keyring.recipients() else None)
    if marker.purpose != PURPOSE:
        raise WrongRemoteError(f"That branch holds a {marker.purpose}, not sessions.", _ANOTHER_BRANCH)
    if marker.encrypted:
        return _Finding(head, False, RepositoryKey.unlock(remote, head, keyring.identities()))
    if encrypt and not may_fall_back:
        raise NotEncryptedError(
            "That branch is in use without encryption, and its history would stay so.", _ANOTHER_BRANCH
        )
    return _Finding(head, False, None)
