"""How often a search puts the right session first, on LoCoMo (Maharana et al., 2024), with its authors' labels."""

import argparse
import json
import re
from datetime import datetime
from pathlib import Path

from benchmarks.harness import scratch
from chapterhouse import Workspace
from tests.support.logs import ClaudeLog


def ranks(sample):
    """For each question with evidence, the rank of the first session that holds some of it."""
    talk = sample["conversation"]
    with scratch() as project:
        for name in filter(re.compile(r"session_\d+").fullmatch, talk):
            start = datetime.strptime(talk[f"{name}_date_time"], "%I:%M %p on %d %B, %Y")
            log = ClaudeLog(project, name, start.isoformat())
            for turn in talk[name]:
                say = log.prompt if turn["speaker"] == talk["speaker_a"] else log.reply
                say(f"{turn['speaker']}: {turn['text']} {turn.get('blip_caption', '')}".strip())
        ws = Workspace(project)
        ws.archive()
        for question in sample["qa"]:
            if right := {f"session_{number}" for number in re.findall(r"D(\d+):", " ".join(question["evidence"]))}:
                sessions = dict.fromkeys(hit.session for hit in ws.search(question["question"], 20).hits)
                yield next((rank for rank, session in enumerate(sessions, 1) if session in right), 99)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="LoCoMo's JSON file")
    found = [rank for sample in json.loads(parser.parse_args().data.read_bytes()) for rank in ranks(sample)]
    for top in (1, 5):
        print(f"hit@{top}: {sum(rank <= top for rank in found) / len(found):.1%} of {len(found)} questions")


if __name__ == "__main__":
    main()
