"""`chapters archive`."""

import click

from chapterhouse.base.text import count
from chapterhouse.cli.context import workspace
from chapterhouse.cli.output import finish, json_option, note, print_json, progress_bar, say, yes_option


@click.command("archive")
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@click.option("--all", "everything", is_flag=True, help="Archive every session, each into its own workspace.")
@json_option
@yes_option
def archive_command(paths: tuple[str, ...], everything: bool, as_json: bool, yes: bool) -> None:
    """Archive and index what is new.

    It takes this workspace's sessions from every host. Logs and folders that you name go into this workspace,
    wherever they were written.

    Example: chapters archive ~/Downloads/session.jsonl
    """
    project = workspace()
    with progress_bar("Archiving") as on_progress:
        report = project.archive(paths or None, all_workspaces=everything, on_progress=on_progress)
    if as_json:
        print_json(report)
    elif report.chapters:
        say(
            f"Archived {count(report.messages, 'message')} from {count(report.sessions, 'log')}"
            f" as {count(report.chapters, 'chapter')} and {count(report.artifacts, 'artifact')}."
        )
    elif report.logs or paths:
        say(f"Nothing new in {count(report.logs, 'log')}.")
    elif everything:
        say("No host has a session here. `chapters status` shows where they are looked for.")
    else:
        say(f"No host has a session for {project.root}. `chapters archive --all` archives every project's.")
    for session in report.waiting:
        note(f"warning[waiting]: A step of {session} is still running. The next run archives it.")
    finish(report.problems)
