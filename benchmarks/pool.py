"""Publishing one chapter and pulling it, on a small pool and on a large one, taken in turns."""

import argparse
import os
import random
import statistics
import subprocess

from benchmarks import corpus
from benchmarks.harness import CHAPTERS, report, run, scratch
from tests.support.devices import Device
from tests.support.logs import ClaudeLog

PER_SESSION = 25


def chapters(device, *arguments):
    os.chdir(device.use().project)
    return run([CHAPTERS, *arguments])[0]


def publish(author, writer, number, sessions, turns):
    for session in range(number, number + sessions):
        log = ClaudeLog(author.use().project, start=f"2026-{1 + session % 12:02}-{1 + session % 28:02}T09:00")
        for _ in range(turns):
            log.turn(writer.sentence(12), writer.sentence(90))
    chapters(author, "archive")
    return chapters(author, "pool", "push")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chapters", type=int, default=50_000)
    sizes, writer = (500, parser.parse_args().chapters), corpus.Writer(random.Random(1))
    with scratch() as project:
        teams = {}
        for size in sizes:
            subprocess.run(["git", "init", "-q", "--bare", url := project.parent / f"{size}.git"], check=True)
            author, reader = teams[size] = [Device(project.parent / f"{role}{size}") for role in ("author", "reader")]
            for device in (author, reader):
                chapters(device, "pool", "link", url, "--yes")
            chapters(author, "config", "archive.chapter_tokens", "200")
            first = publish(author, writer, 0, size // PER_SESSION, PER_SESSION), chapters(reader, "pool", "pull")
            held = reader.ws.pool.status().chapters
            print(f"{held:,} chapters: first push {first[0]:.1f} s, first pull {first[1]:.1f} s", flush=True)
        times = {size: [] for size in sizes}
        for number in range(9):
            for size, (author, reader) in teams.items():
                times[size].append((publish(author, writer, number, 1, 1), chapters(reader, "pool", "pull")))
        for column, label in enumerate(("Publishing one chapter", "Pulling it")):
            small, large = (statistics.median(pair[column] for pair in times[size]) for size in sizes)
            report(f"{label}, large pool against small", large, small)


if __name__ == "__main__":
    main()
