"""`chapters redact` and `forget`."""

import sys

import click

from chapterhouse.base.errors import UsageError
from chapterhouse.base.text import count
from chapterhouse.cli.context import workspace
from chapterhouse.cli.output import confirm, finish, json_option, print_json, say, yes_option
from chapterhouse.workspace.removal import Removal


def _files(removal: Removal) -> str:
    return f"{count(removal.chapters, 'chapter')} and {count(removal.artifacts, 'artifact')}"


@click.command("redact")
@json_option
@yes_option
def redact_command(as_json: bool, yes: bool) -> None:
    """Take a leaked string out of every archive on this device, for good.

    The string is read from a hidden prompt or from stdin, so that it stays out of your shell's history. The hosts'
    own logs are not changed.

    Example: chapters redact --yes < leaked.txt
    """
    if sys.stdin.isatty():
        secret = click.prompt("The string to redact", hide_input=True, err=True)
    else:
        try:
            secret = sys.stdin.buffer.read(2**20).decode("utf-8-sig")
        except UnicodeDecodeError:
            raise UsageError("The string on stdin is not in UTF-8.", "Save it as UTF-8.") from None
    project, secret = workspace(), secret.strip()
    found = project.redact(secret, dry_run=True)
    confirm(f"The string will be replaced in {_files(found)}, and in all that is archived later.", yes)
    removal = project.redact(secret)
    if as_json:
        print_json(removal)
    else:
        say(f"Redacted {_files(removal)}. The host's own log still has the string, so revoke it if it is a key.")
    finish(removal.problems)


@click.command("forget")
@click.argument("session")
@json_option
@yes_option
def forget_command(session: str, as_json: bool, yes: bool) -> None:
    """Take a session and its subagents out of this workspace's archive, for good.

    It is never archived here again. The host's own log is not changed.

    Example: chapters forget 3f2a
    """
    project = workspace()
    found = project.forget(session, dry_run=True)
    plan = f"This deletes {_files(found)} of {', '.join(found.sessions)}, with their second copies."
    if found.shared_with:
        plan += f"\nThese sessions share some of that history, and lose it too: {', '.join(found.shared_with)}."
    confirm(plan, yes)
    removal = project.forget(session)
    if as_json:
        print_json(removal)
    else:
        say(f"Forgot {count(len(removal.sessions), 'session')}, with {_files(removal)}.")
    finish(removal.problems)
