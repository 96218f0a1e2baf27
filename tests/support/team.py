"""What a teammate does."""

from tests.support.logs import ClaudeLog
from tests.support.store import git

DUMP = "".join(f"row {number} of the stock table\n" for number in range(600))


def work(device, session, *prompts, dump=None, start="2026-03-02T09:00"):
    """A session with one archived chapter for each prompt."""
    log = ClaudeLog(device.use().project, session, start)
    for prompt in prompts:
        log.turn(prompt, "Done.", *([("Bash", {}, DUMP + dump)] if dump else []))
        device.ws.archive()
    return log


def tree(url):
    return git(url, "-c", "core.quotepath=off", "ls-tree", "-r", "--name-only", "main").splitlines()


def tamper(url, folder, change):
    """Commit by hand what `change` does to a checkout."""
    git(folder.parent, "clone", "-q", "-b", "main", url, folder)
    change(folder)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "By hand")
    git(folder, "push", "-q")
