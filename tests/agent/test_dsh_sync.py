"""Sync from inside the real dsh."""

import pytest

from tests.support.devices import Device, actions, text
from tests.support.dsh_driver import Driver
from tests.support.dsh_rig import Dsh
from tests.support.logs import CodexLog
from tests.support.store import chapters, git

ASKING = {"DSH_PERMISSION_MODE": "workspace-write"}  # with full access, dsh rejects every approval unasked


@pytest.fixture
def devices(home):
    git(home, "init", "--bare", "remote.git")
    pair = Device(home / "a"), Device(home / "b")
    for device in pair:
        device.link(home / "remote.git")
    pair[0].use()
    chapters("init", "--host", "dsh", "--yes")
    return pair


@pytest.fixture
def driver(home):
    return Driver(home / "driver")


def running(device, model, driver, env=None):
    return Dsh(model, device.use().home / "dsh", env=env).running(device.project, rows=driver.rows)


def log_of(device, session):
    return text(next(device.home.glob(f"dsh/sessions/*/{session}/session.v4.jsonl.zstd")))


def test_the_command_passes_the_gate(devices, model, driver):
    a, b = devices
    with running(a, model, driver) as harness:
        harness.start_session("s1").run("hello")

        def command(verb):
            return driver.command(session="s1", text=f"/sync {verb}")

        assert "Nobody is there" in command("push")["text"] and "user questions" in command("push")["text"]
        driver.answer(question="No")
        assert command("push")["kind"] == "error"
        a.set(confirm_via="approval")
        assert "Use user questions" in command("push")["text"]
        assert "push dsh s1" in command("diff")["text"] and a.status().sessions == 0
        a.set(confirm_via="auto")
        [asked] = driver.answer(question="Yes")
        assert asked.startswith("question: To push: 1 session")
        assert command("push")["text"].startswith("Push done")
        assert "push" in command("log")["text"] and "0 behind" in command("status")["text"]
    assert '"type":"plugin:sync/push"' in log_of(a, "s1") and '"ignorable":true' in log_of(a, "s1")

    b.pull()
    Dsh(model, b.home / "dsh").resume(b.project, "s1", "on the desktop")
    assert actions(a.push()) == []  # our records alone are no news
    assert actions(b.push()) == actions(a.pull()) == ["append"]
    assert a.forks() == b.forks() == []
    Dsh(model, a.use().home / "dsh").resume(a.project, "s1", "back again")
    assert "on the desktop" in model.context


@pytest.mark.parametrize(
    ("via", "answers", "channel", "pushed"),
    [
        ("auto", {"question": "Yes", "approval": "rejected"}, "question", 1),
        ("auto", {"question": "No", "approval": "allowed-once"}, "question", 0),
        ("auto", {"approval": "allowed-once"}, "approval", 1),
        ("approval", {"question": "Yes", "approval": "rejected"}, "approval", 0),
        ("user_questions", {"approval": "allowed-once"}, "", 0),
    ],
)
def test_the_tool_passes_the_gate(devices, model, driver, via, answers, channel, pushed):
    a, _ = devices
    a.set(confirm_via=via)
    a.start(CodexLog, "to be pushed")
    model.script = {"Push": [{"calls": [("sync_push", {})]}]}
    with running(a, model, driver, ASKING) as harness:
        driver.answer(**answers)
        harness.start_session("s1").run("Push it")
        assert "".join(asked.partition(":")[0] for asked in driver.answer()) == channel
    assert a.status().sessions == pushed
    assert ("Push done" if pushed else "nothing was changed") in model.context


def test_a_conflict_on_a_live_session_opens_the_other_history(devices, model, driver):
    a, b = devices
    Dsh(model, a.use().home / "dsh").start(a.project, "s1", "the start")
    a.push()
    b.pull()
    Dsh(model, b.home / "dsh").resume(b.project, "s1", "on the desktop")
    b.push()
    with running(a, model, driver) as harness:
        harness.resume_session("s1").run("on the laptop")
        driver.answer(question="Yes")
        child = driver.command(session="s1", text="/sync pull")["text"].split("is now session ")[1].split(".")[0]
        assert "is now session" not in driver.command(session="s1", text="/sync push")["text"]
        harness.resume_session(child).run("go on")
    assert "on the desktop" in model.context and "from a fork" in model.context and "laptop" not in model.context
    assert log_of(a, "s1").count("plugin:sync/conflict") == 1


def test_the_automatic_modes_end_with_the_plugin(devices, model, driver, eventually):
    a, b = devices
    a.set(pull_on_start=True, push_on_turn_end=True, pull_interval_minutes=0.02)
    first = b.start(CodexLog, "there before the start")
    b.push()
    with running(a, model, driver) as harness:
        eventually(lambda: a.copies(first))
        second = b.start(CodexLog, "pushed meanwhile")
        b.push()
        eventually(lambda: a.copies(second))
        session = harness.start_session("s1")
        session.run("hello")
        eventually(lambda: a.status().sessions == 3)
        driver.unload()
        assert driver.command(session="s1", text="/sync") is None
        fired = (a.state / "agent/fired/dsh").stat().st_mtime_ns
        session.run("unseen")
        Dsh(model, b.use().home / "dsh").start(b.project, "other", "this takes longer than the interval")
        assert (a.state / "agent/fired/dsh").stat().st_mtime_ns == fired
