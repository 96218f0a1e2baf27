"""`chapters watch`."""

import signal
import time
from threading import Event

import click

from chapterhouse.base.errors import Problem
from chapterhouse.base.text import count
from chapterhouse.cli.context import workspace
from chapterhouse.cli.output import note, say, yes_option
from chapterhouse.pool.reports import PoolReport
from chapterhouse.sync.reports import SyncReport
from chapterhouse.workspace.sync import Sync
from chapterhouse.workspace.sync_watch import watch


@click.command("watch")
@click.option("--all", "everywhere", is_flag=True, help="Archive every session, each into its own workspace.")
@click.option(
    "--idle",
    type=click.FloatRange(0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="Seal a session's open chapter once it has been quiet for this long.",
)
@yes_option
def watch_command(everywhere: bool, idle: float, yes: bool) -> None:
    """Archive sessions as they grow, and sync them if the settings say so, until Ctrl-C.

    It syncs without asking under sync.pull_on_start, sync.push_on_turn_end and sync.pull_interval_minutes, and
    shares with pools under pool.auto. All are off by default. The first signal lets the current step finish, and a
    second ends it at once.

    Example: chapters watch --all
    """
    stop, sync, root = Event(), Sync(), workspace().root

    def on_signal(*_: object) -> None:
        if stop.is_set():
            raise click.Abort
        stop.set()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    modes = ("pull_on_start", "push_on_turn_end", "pull_interval_minutes")
    chosen = ", ".join(mode for mode in modes if getattr(sync.settings, mode) and sync.linked)
    note(f"Watching {'every workspace' if everywhere else root}. Automatic sync: {chosen or 'off'}.")
    standing: dict[str, list[Problem]] = {}
    for news in watch(sync, None if everywhere else root, stop, idle):
        clock = time.strftime("%H:%M:%S")
        if isinstance(news, Problem):
            note(f"{clock} {news.severity}[{news.code}]: {news}")
            continue
        if isinstance(news, PoolReport):
            say(f"{clock} pool: {news}")
            for problem in news.problems:
                note(f"{clock} {problem.severity}[{problem.code}]: {problem}")
            continue
        kind = news.operation if isinstance(news, SyncReport) else "archive"
        moved = news.summary() if isinstance(news, SyncReport) else count(news.chapters, "chapter")
        if news.sessions:
            say(f"{clock} {kind}: {moved}")
        for problem in news.problems:
            if news.sessions or problem not in standing.get(kind, ()):  # an idle run repeats nothing
                note(f"{clock} {problem.severity}[{problem.code}]: {problem}")
        standing[kind] = news.problems
    note("Stopped.")
