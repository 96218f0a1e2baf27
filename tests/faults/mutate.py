"""Seeded changes to real data: to its bytes, or to the values in its JSON."""

import json

ODD = [
    *(None, True, 0, -1, 2**53, 2**63, 10**30, 1.5, 1e308, "", " ", "0", "..", "../x", "/x", "a\0b", "\ud800", "\n"),
    *("x" * 5000, "🛒", "9999-99-99T99:99:99Z", [], [[]], [None], ["x"], [0, 2**52], {}, {"type": None}, {"": {}}),
]


def mutated_bytes(data, random):
    start = random.randrange(len(data) or 1)
    end = start + random.choice([0, 1, 1, 8, 200])
    piece = random.choice([b"", random.randbytes(end - start + 1), data[start:end] * 3, b"\n", b'"', b"[" * 3000])
    return data[:start] + piece + (b"" if random.random() < 0.1 else data[end:])


def mutated_json(data, random):
    """One value at any depth is dropped, or replaced by an odd one or by another of the same document."""
    root = [json.loads(data)]
    places = list(_places(root))
    holder, key = random.choice(places)
    if holder is not root and random.random() < 0.15:
        del holder[key]
    else:
        other, name = random.choice(places)
        holder[key] = json.loads(json.dumps(other[name] if random.random() < 0.2 else random.choice(ODD)))
    return json.dumps(root[0], separators=(",", ":")).encode()


def mutated(data, random):
    try:
        return mutated_json(data, random) if random.random() < 0.8 else mutated_bytes(data, random)
    except (ValueError, RecursionError):
        return mutated_bytes(data, random)


def _places(holder):
    for key in holder if isinstance(holder, dict) else range(len(holder)):
        yield holder, key
        if isinstance(holder[key], dict | list):
            yield from _places(holder[key])
