"""What every kind of remote must do. Subclass `RemoteContract` and give it a `connect` fixture.

`connect()` returns a new client, as of another device, of one remote that starts empty.
"""

import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from chapterhouse.base.errors import UnsafePathError
from chapterhouse.remote.seam import MAX_FILE_BYTES, RejectedError, RemoteError, UnknownHeadError


class RemoteContract:
    def test_starts_empty(self, connect):
        assert connect().fetch() is None

    def test_another_client_reads_the_same_bytes(self, connect):
        files = {
            "a/plain.txt": b"one\r\ntwo\n",
            "a/b c/店🛒.bin": random.Random(1).randbytes(4 * 2**20),
            "empty": b"",
            "-dash/data 3": b"done\n",
        }
        made = connect().commit(None, iter(files.items()), "First")
        other = connect()
        assert other.fetch() == made
        assert sorted(other.changes(None, made)) == sorted((path, True) for path in files)
        assert {path: other.read(made, path) for path in files} == files

    def test_reads_none_where_no_file_is(self, connect):
        remote = connect()
        made = remote.commit(None, [("a/b", b"1")], "First")
        assert [remote.read(made, path) for path in ("a", "c", "a/b/c", "../a/b", "a/b\na/b")] == [None] * 5
        assert remote.read(made, "a/b") == b"1"

    def test_lists_only_what_changed(self, connect):
        writer, reader = connect(), connect()
        first = writer.commit(None, [("a/same", b"1"), ("a/edited", b"2"), ("ab/gone", b"3")], "First")
        assert reader.fetch() == first
        assert reader.read(first, "a/edited") == b"2"
        second = writer.commit(first, [("a/edited", b"4"), ("ab/gone", None), ("ab/new", b"5")], "Second")
        assert reader.fetch() == second
        assert sorted(reader.changes(first, second)) == [("a/edited", True), ("ab/gone", False), ("ab/new", True)]
        assert reader.changes(first, second, "a") == [("a/edited", True)]
        assert reader.changes(second, second) == []
        assert (reader.read(first, "a/edited"), reader.read(second, "a/edited")) == (b"2", b"4")

    def test_the_last_write_of_a_path_wins(self, connect):
        remote = connect()
        made = remote.commit(None, [("a", b"1"), ("a", None), ("b", None), ("b", b"2"), ("never", None)], "First")
        assert remote.changes(None, made) == [("b", True)]

    def test_writes_may_read(self, connect):
        remote = connect()
        first = remote.commit(None, [("a", b"1")], "First")
        second = remote.commit(first, ((name, remote.read(first, "a")) for name in "bc"), "Copy")
        assert remote.read(second, "c") == b"1"

    @pytest.mark.parametrize("from_nothing", [True, False])
    def test_rejects_a_commit_on_a_stale_head(self, connect, from_nothing):
        winner, loser = connect(), connect()
        if not from_nothing:
            winner.commit(None, [("a", b"0")], "First")
        stale = loser.fetch()
        won = winner.commit(stale, [("a", b"1")], "Won")
        with pytest.raises(RejectedError):
            loser.commit(stale, [("a", b"2")], "Lost")
        assert loser.fetch() == won
        assert loser.read(won, "a") == b"1"

    def test_racing_writers_lose_nothing(self, connect):
        def add(number, remote):
            while True:
                try:
                    return remote.commit(remote.fetch(), [(f"file-{number}", b"x")], "Add")
                except RejectedError:
                    continue

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(add, range(4), [connect() for _ in range(4)]))
        remote = connect()
        assert len(remote.changes(None, remote.fetch())) == 4

    def test_a_failed_commit_publishes_nothing(self, connect):
        def writes():
            yield "a", b"1"
            raise KeyError

        remote = connect()
        with pytest.raises(KeyError):
            remote.commit(None, writes(), "Never")
        assert remote.fetch() is None
        assert remote.commit(None, [("a", b"1")], "First") == remote.fetch()

    @pytest.mark.parametrize("path", ["../x", "/x", "a//b", ".git/hooks/x", "a/.GIT/x", "a\nb", "a\\b", ""])
    def test_refuses_an_unsafe_path(self, connect, path):
        with pytest.raises(UnsafePathError):
            connect().commit(None, [(path, b"1")], "Never")

    def test_refuses_a_file_past_the_limit(self, connect):
        with pytest.raises(RemoteError, match="at most"):
            connect().commit(None, [("a", bytes(MAX_FILE_BYTES + 1))], "Never")

    def test_says_when_a_head_is_unknown(self, connect):
        remote = connect()
        made = remote.commit(None, [("a", b"1")], "First")
        with pytest.raises(UnknownHeadError):
            remote.changes("1" * len(made), made)
