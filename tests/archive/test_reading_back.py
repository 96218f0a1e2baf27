"""The table of contents, and artifacts in parts."""

import pytest

from chapterhouse.base.text import tokens
from tests.support.logs import DshLog
from tests.support.store import artifact_files, chapters, reported


@pytest.fixture
def long_session(ws, project):
    chapters("config", "archive.chapter_tokens", "100")
    log = DshLog(project, "root")
    for number in range(30):
        log.turn(f"Build feature{number} today", "Built. " * 20, ("edit", {"file_path": f"part{number}.py"}, "ok"))
    ws.archive()
    return log


def test_contents_run_over_the_ancestry(ws, long_session, project):
    DshLog(project, "next", start="2026-03-05T09:00", parentSession="root").turn("Carry on with shipping")
    ws.archive()
    contents = ws.toc("next")
    assert len(contents.chapters) == 31 and all((project / path).is_file() for path in contents.chapters)
    lines = contents.text.splitlines()
    assert lines[1] == "- .dsh-chapters/root/chapters/001-build-feature0-today.md: Build feature0 today [part0.py]"
    assert lines[-1].startswith("- .dsh-chapters/root/chapters/031-carry-on")


@pytest.mark.parametrize("budget", [20, 60, 100, 333, 700])
def test_older_chapters_fold_into_a_pointer(ws, long_session, project, budget):
    contents = ws.toc("root", budget)
    assert tokens(len(contents.text.encode())) <= budget
    assert contents.folded + len(contents.chapters) == 30
    assert f"{contents.folded} earlier chapter" in contents.text and contents.contents_file in contents.text
    assert (project / contents.contents_file).read_text().count("/chapters/") == 30


def test_a_budget_that_fits_nothing_says_what_would(long_session):
    assert "Allow at least" in chapters("toc", "root", "--budget", "3", status=2).stderr


@pytest.fixture
def artifact(ws, project):
    lines = [f"line {number}\n" for number in range(1, 2001)]
    lines[499], lines[899] = "def settle(order):\n", "ERROR: Timeout\u2028after 30 s\n"
    DshLog(project).turn("Dump it", "Dumped.", ("bash", {}, "".join(lines)))
    ws.archive()
    return artifact_files(project)[0]


def test_an_artifact_is_read_in_windows_by_hash_or_path(artifact, project):
    for reference in (artifact.stem[:6].upper(), artifact, artifact.relative_to(project)):
        result = chapters("artifact", reference, "read", "--start", 1000, "--lines", 2)
        assert result.stdout == "line 1000\nline 1001\n" and "--start 1002" in result.stderr


def test_outline_and_search(artifact):
    assert [found["line"] for found in reported("artifact", artifact, "toc")["lines"]] == [500, 900]
    assert [found["line"] for found in reported("artifact", artifact, "search", "timeout")["lines"]] == [900]
    limited = reported("artifact", artifact, "search", "line 1", "-n", 3)
    assert (len(limited["lines"]), limited["total"]) == (3, 1111)


def test_small_windows_add_up_to_the_whole(ws, artifact):
    text, line, column = "", 1, 1
    while line and line < 40:
        window = ws.artifact(artifact).read(line, column=column, characters=5)
        text, line, column = text + window.text, window.next_line, window.next_column
    assert text == "".join(f"line {number}\n" for number in range(1, 40))
