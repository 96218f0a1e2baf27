"""`python -m chapterhouse` is the `chapters` command."""

from chapterhouse.cli import main

main(prog_name="chapters")
