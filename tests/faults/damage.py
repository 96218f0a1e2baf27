"""Files that were damaged between two runs: the ledger, the index, git's cache, and what the remote holds."""

from functools import partial
from random import Random

from tests.faults.recovery import recover
from tests.support.git_server import blob, git, head, plant


def _flipped(data, random):
    changed = bytearray(data or b"\0")
    changed[random.randrange(len(changed))] ^= 1 << random.randrange(8)
    return bytes(changed)


def _zeroed(data, random):
    start = random.randrange(len(data) // 4096 or 1) * 4096
    return (data[:start] + bytes(4096) + data[start + 4096 :])[: len(data)]


HARMS = {
    "a flipped bit": _flipped,
    "a zeroed block": _zeroed,
    "cut short": lambda data, random: data[: random.randrange(len(data) or 1)],
    "noise": lambda data, random: random.randbytes(len(data) or 9),
    "deleted": lambda data, random: None,
}


def _local(pattern, harms, scenes, random):
    def trial(scene, harm, random):
        files = [file for file in scene.device.state.glob(pattern(scene)) if file.is_file()]
        files.sort(key=lambda file: (file.suffix, file.stat().st_size, file))  # most names are random
        file = random.choice([file for file in files if file.suffix != ".lock"])
        data = HARMS[harm](file.read_bytes(), random)
        file.unlink()
        if data is not None:
            file.write_bytes(data)
        try:
            return recover(scene, latent=True)
        except AssertionError as error:
            raise AssertionError(f"{file.name}: {error}") from None

    for scene in scenes:
        for harm in harms * 2:
            yield scene, harm, partial(trial, scene, harm, Random(random.random()))


def ledgers(scenes, random):
    """Not a flipped bit: SQLite has no checksums, so one inside a value is just another value.

    Nor a rewritten log, which without the ledger's base looks like a divergence, and becomes a fork.
    """
    scenes = [scene for scene in scenes if scene.world.encrypted or not scene.command.startswith("sync")]
    return _local(lambda _: "ledger.sqlite", list(HARMS)[1:], scenes, random)


def indexes(scenes, random):
    chosen = [scene for scene in scenes if scene.name in ("archive", "repair", "pool pull")]
    return _local(lambda _: "index/**/*", list(HARMS), chosen, random)


def caches(scenes, random):
    def pattern(scene):
        return "sync/git/**/*" if scene.command.startswith("sync") else "pool*/*/cache/**/*"

    return _local(pattern, list(HARMS), [one for one in scenes if one.name[-4:] in ("push", "pull")], random)


def remote_files(scenes, random):
    """A segment, a chapter or a ciphertext that the pull needs. Whatever it then reports, no wrong byte may stay."""

    def trial(scene, harm, random):
        remote = scene.world.remotes[scene.command.split()[0]]
        added = git(remote, "diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", "main^", "main").decode()
        hashed = [path for path in added.split("\0")[:-1] if not path.endswith(".json") and "topics/" not in path]
        path = random.choice([path for path in hashed if not path.startswith("index/")])
        sound, before = blob(remote, path), head(remote)
        plant(remote, {path: HARMS[harm](sound, random)})
        assert head(remote) != before
        try:
            return recover(scene, partial(plant, remote, {path: sound}))
        except AssertionError as error:
            raise AssertionError(f"{path}: {error}") from None

    for scene in (scene for scene in scenes if scene.name.endswith("pull")):
        # In an encrypted pool it could be a topic's page, which is deleted in the normal course of things.
        hides_pages = scene.world.encrypted and scene.name == "pool pull"
        for harm in [harm for harm in HARMS if harm != "deleted" or not hides_pages] * 3:
            yield scene, harm, partial(trial, scene, harm, Random(random.random()))
