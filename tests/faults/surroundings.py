"""Faults around a run: a remote that misbehaves, other processes, the clock."""

import os
import shutil
import time
from functools import partial

from chapterhouse.base import config
from chapterhouse.pool.settings import PoolSettings
from chapterhouse.sync.settings import SyncSettings
from tests.faults import process
from tests.faults.recovery import check_clean, recover

# What stands in for the remote's end of git's protocol, and the error that the run must give.
_SERVERS = {
    "hangs": ("exec sleep 600", "remote-unreachable"),
    "drops at once": ("exit 1", "remote-unreachable"),
    "drops in mid-answer": ('"$REAL" "$@" | dd bs=1 count=400 2>/dev/null; kill 0', "remote-unreachable"),
    "drops after taking the push": ('"$REAL" "$@"; kill 0', "remote-unreachable"),
}
_YEAR = 365 * 86400


def remotes(scenes, random):
    def misbehaving(scene, script, code):
        folder = scene.world.root / "bin"
        folder.mkdir()
        side = "receive-pack" if scene.name.endswith("push") else "upload-pack"
        (folder / side).write_text(f"#!/bin/sh\nREAL={shutil.which(f'git-{side}')}\n{script}\n")
        (folder / side).chmod(0o700)

        def fault():  # git takes the first value that it is given for this setting
            key = f"remote.origin.{side.replace('-', '')}"
            os.environ.update(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0=key, GIT_CONFIG_VALUE_0=str(folder / side))

        patience(scene, 0.5 if "sleep" in script else None)
        ended = scene.run(fault)
        patience(scene, None)
        return refused(scene, ended, code)

    def patience(scene, seconds):
        section = PoolSettings if scene.name.startswith("pool") else SyncSettings
        config.update(scene.device.state, section, {"timeout_seconds": seconds})

    def rejecting(scene):
        hook = scene.world.remotes[scene.command.split()[0]] / "hooks/pre-receive"
        hook.parent.mkdir()
        hook.write_text("#!/bin/sh\necho over quota; exit 1\n")
        hook.chmod(0o700)
        ended = scene.run()
        hook.unlink()
        assert "over quota" in ended.output, ended.output
        return refused(scene, ended, "remote-failed")

    def locked(scene):
        (scene.world.remotes[scene.command.split()[0]] / "refs/heads/main.lock").touch()
        return recover(scene)

    def refused(scene, ended, code):
        check_clean(ended)
        assert f"error[{code}]" in ended.output, ended.output
        return recover(scene)

    for scene in (scene for scene in scenes if scene.name[-4:] in ("push", "pull")):
        cases = {name: partial(misbehaving, scene, *server) for name, server in _SERVERS.items()}
        if scene.name.endswith("push"):
            cases |= {"rejects": partial(rejecting, scene), "was left locked": partial(locked, scene)}
        else:
            del cases["drops after taking the push"]
        yield from ((scene, name, trial) for name, trial in cases.items())


def crowds(scenes, random):
    """Eight processes on one device: the command five times, and three that read."""

    def trial(scene, commands):
        for ended in map(process.finish, [process.start(scene.device, command) for command in commands]):
            assert ended.status == 0, ended.output
        scene.check()
        return "recovered"

    for scene in scenes * 3:
        commands = random.sample([scene.command] * 5 + ["search otter", "list", "sync status"], 8)
        yield scene, ", ".join(commands), partial(trial, scene, commands)


def clocks(scenes, random):
    """The clock stands years off, or leaps by up to ten years each time that it is read."""

    def trial(scene, offset):
        real = time.time
        ended = scene.run(lambda: setattr(time, "time", lambda: real() + offset()))
        assert ended.status == 0, ended.output
        return recover(scene)

    offsets = {"ahead": lambda: 10 * _YEAR, "behind": lambda: -10 * _YEAR}
    offsets["leaping"] = lambda: random.randint(-10 * _YEAR, 10 * _YEAR)
    for scene in scenes:
        for name in offsets:
            yield scene, name, partial(trial, scene, offsets[name])
