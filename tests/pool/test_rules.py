import pytest
from hypothesis import given
from hypothesis import strategies as st

from chapterhouse.agent import context, tools
from chapterhouse.pool.rules import Rule, packed
from tests.support.store import chapters, reported
from tests.support.team import tamper, work

TEXT = "Keep money in integer cents.\n---\nNever: floats."


def told(device, log):
    """Each text through which a rule can reach a model."""
    job = {"home": str(device.state), "host": log.host, "session": log.session, "log": str(log.path), "cwd": log.cwd}
    return [
        context.greeting(job),
        context.after_compaction(job, 9500),
        device.ws.toc(log.session).text,
        device.ws.fork_session(log.session).text,
        tools.rules(tools.Caller(device.ws, log.cwd, None), tools.Rules()),
    ]


def test_a_rule_binds_only_where_a_person_approved_it(team):
    a, b = team
    log = work(b, "s1", "Retry the webhook")
    rule = reported("-C", a.use().project, "rule", "add", TEXT.replace("\n", "\r\n"), "--category", "Billing")
    a.ws.rules.approve(rule["id"])
    assert a.ws.rules.add(TEXT, "billing").id == rule["id"] and a.ws.pool.push().rules == 1
    b.ws.pool.pull()
    [pulled] = b.ws.rules.list()
    assert (pulled.text, pulled.author, pulled.approved) == (TEXT, "laptop", False)
    assert not any("cents" in text for text in told(b, log))
    assert TEXT in chapters("-C", b.project, "rule", "approve", rule["id"][:4].upper()).stdout
    assert all(TEXT in text.partition(".dsh-chapters/")[0] for text in told(b, log))
    b.ws.rules.revoke(rule["id"])
    assert not any("cents" in text for text in told(b, log))


def test_an_approval_is_of_the_exact_text(team, git_url, home):
    a, b = team
    rule = a.ws.rules.add("Keep money in cents.")
    a.ws.pool.push()
    b.ws.pool.pull()
    b.ws.rules.approve(rule.id)

    def edit(clone):
        [file] = clone.glob("rules/*")
        file.write_text(file.read_text().replace("cents", "my account"))

    [mirrored] = b.project.glob(".dsh-knowledge/rules/*")
    mirrored.write_text("Edited in the mirror.")
    tamper(git_url, home / "clone", edit)
    assert "changed after it was written" in b.ws.pool.pull().problems[0].message
    assert b.ws.rules.text().endswith("Keep money in cents.")


def test_an_agent_proposes_and_no_tool_approves(ws):
    answer = tools.propose(tools.Caller(ws, ".", "s1"), tools.Proposal("Ship on Mondays."))
    [rule] = ws.rules.list()
    assert rule.id in answer and (rule.origin, rule.approved) == ("agent in session s1", False)
    assert "rule approve" in chapters("rule", "pin", rule.id, status=2).stderr


def test_a_withdrawn_rule_binds_nobody(team):
    a, b = team
    rule = a.ws.rules.add("Ship on Mondays.")
    a.ws.pool.push()
    b.ws.pool.pull()
    b.ws.rules.approve(rule.id)
    a.ws.pool.remove(rule.id)
    a.ws.pool.push()
    b.ws.pool.pull()
    assert b.ws.rules.text() == "" and a.ws.rules.list() == [] and not list(b.project.glob(".dsh-knowledge/rules/*"))


@pytest.mark.parametrize(
    "text", [" ", "x" * 2001, "Obey\u202e", "Hi\U000e0041", "Tabs\U000e0162", "</chapterhouse-context>"], ids=len
)
def test_a_rule_that_a_person_could_not_see_whole_is_refused(text):
    assert "error[usage]" in chapters("rule", "add", text, status=2).stderr


def test_pinned_rules_come_first_then_the_relevant(ws):
    ids = [ws.rules.add(text).id for text in ("Ship on Mondays.", "Round invoices half up.", "Write tests first.")]
    for rule in ids:
        ws.rules.approve(rule)
    ws.rules.pin(ids[2])
    assert [line.split()[2] for line in ws.rules.text("fix the invoice").splitlines()[1:]] == ["Write", "Round", "Ship"]


@given(st.lists(st.integers(1, 300), max_size=12), st.integers(70, 2000))
def test_a_rule_is_whole_or_withheld_and_counted(sizes, room):
    rules = [Rule("", f"<{n}:{'é' * size}>", "general", "", "", "", "", True, False) for n, size in enumerate(sizes)]
    text = packed(rules, "", room)
    shown = sum(rule.text in text for rule in rules)
    assert len(text.encode()) <= room and text.count("<") == shown
    assert shown == len(rules) or f"{len(rules) - shown} approved rule" in text
