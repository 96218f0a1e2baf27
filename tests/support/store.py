"""Looking at a store as a person with a shell would, and running the command."""

import json
import subprocess
import sys

import yaml
from click.testing import CliRunner

from chapterhouse.cli import main

COMMAND = [sys.executable, "-m", "chapterhouse"]


def chapter_files(project):
    return sorted(project.glob(".dsh-chapters/*/chapters/*.md"))


def artifact_files(project):
    return sorted(project.glob(".dsh-chapters/artifacts/*/*"))


def front(file):
    return yaml.safe_load(file.read_bytes().split(b"\n---\n", 1)[0])


def archived(project):
    """All text below the chapters' titles, and of the artifacts."""
    bodies = [file.read_bytes().split(b"\n---\n", 1)[1].split(b"\n", 1)[1] for file in chapter_files(project)]
    texts = [body.rpartition(b"<!-- chapterhouse")[0] for body in bodies]
    return b"\n".join(texts + [file.read_bytes() for file in artifact_files(project)]).decode(errors="replace")


def snapshot(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def holders(folder, text):
    """The files below `folder` that have `text` in their name or their bytes, in any letter case."""
    wanted = text.lower().encode()
    return [name for name, data in snapshot(folder).items() if wanted in data.lower() + name.lower().encode()]


def chapters(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def reported(*arguments, **options):
    return json.loads(chapters(*arguments, "--json", **options).stdout)


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True, text=True).stdout
