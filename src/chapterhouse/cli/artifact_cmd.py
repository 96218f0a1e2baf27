"""`chapters artifact`."""

import click

from chapterhouse.base.errors import UsageError
from chapterhouse.cli.context import workspace
from chapterhouse.cli.output import json_option, note, print_json, say, say_verbatim

_POSITIVE = click.IntRange(min=1)


@click.command("artifact")
@click.argument("reference", metavar="SHA|PATH")
@click.argument("action", type=click.Choice(["read", "toc", "search"], case_sensitive=False), default="read")
@click.argument("text", nargs=-1)
@click.option("--start", metavar="LINE", type=_POSITIVE, default=1, help="The first line to read.")
@click.option(
    "-n", "--lines", "--limit", type=_POSITIVE, default=200, show_default=True, help="The most lines to show."
)
@json_option
def artifact_command(reference: str, action: str, text: tuple[str, ...], start: int, lines: int, as_json: bool) -> None:
    """Read an artifact in parts: a window of lines, an outline, or the lines that hold TEXT.

    Name it by its path, or by the start of its hash.

    Example: chapters artifact 9c41d2 search timeout
    """
    if text and action != "search":
        raise UsageError(f"`{action}` takes no text.", "Choose lines with --start and --lines.")
    artifact = workspace().artifact(reference)
    if action == "read":
        window = artifact.read(start, lines)
        if as_json:
            print_json(window)
            return
        say_verbatim(window.text)
        if window.next_line:
            note(f"Lines {start} to {window.last_line} of {window.total_lines}. Go on with --start {window.next_line}.")
        return
    found = artifact.outline(lines) if action == "toc" else artifact.search(" ".join(text), lines)
    if as_json:
        print_json(found)
        return
    for excerpt in found.lines:
        say(f"{excerpt.line}: {excerpt.text}")
    if not found.total:
        note("No line matches.")
    elif found.total > len(found.lines):
        note(f"{len(found.lines)} of {found.total:,} lines. --lines shows more.")
