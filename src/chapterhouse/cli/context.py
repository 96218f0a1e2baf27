"""The workspace that a command works in."""

import click

from chapterhouse.workspace.api import Workspace


def workspace() -> Workspace:
    return Workspace(click.get_current_context().find_root().params["workspace"])
