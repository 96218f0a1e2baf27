"""A first archive against a plain `json.loads` pass, and a search process against a bare interpreter start."""

import argparse
import statistics
import sys
from pathlib import Path

from benchmarks import corpus
from benchmarks.harness import CHAPTERS, against_bare, report, run, run_watched, scratch

LOADS = """
import json, pathlib, sys
for log in pathlib.Path(sys.argv[1]).rglob("*.jsonl"):
    for line in log.open("rb"):
        json.loads(line)
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=lambda path: Path(path).resolve(), help="real Claude Code logs to scale up")
    parser.add_argument("--megabytes", type=int, default=300)
    options = parser.parse_args()
    size = options.megabytes * 10**6
    with scratch() as project:
        logs = corpus.build(options.logs, project, size)
        baseline = statistics.median(run([sys.executable, "-c", LOADS, logs])[0] for _ in range(3))
        seconds, memory = run_watched([CHAPTERS, "archive", logs])
        report(f"First archive of {options.megabytes} MB, in {memory:.0f} MB of memory", seconds, baseline)
        report("Second archive", run([CHAPTERS, "archive", logs])[0], baseline)
        for query in ("timeout", "why does the cache return an error for a missing file"):
            report(f"Search {query!r}", *against_bare(lambda query=query: run([CHAPTERS, "search", query])[0]))


if __name__ == "__main__":
    main()
