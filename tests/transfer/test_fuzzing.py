"""Any input gives a report or a `CorecallError`, and a file that is refused changes nothing."""

import io
import json
import os
import random
import zipfile

import pytest

from corecall import CorecallError
from corecall.transfer import export_user, import_file
from tests.transfer.samples import FIXTURES, lines

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 40))
ODD = [None, True, 0, -1, 1e308, 10**30, float("nan"), "", " ", "\x00", "\ud800", "x" * 1500]
ODD += ["user", "tool", "9999-99-99", "/", "/\x00", [], [[]], [None], [{}], {}, {"type": []}]


def samples():
    found = {path.name: path.read_bytes() for path in sorted(FIXTURES.iterdir())}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        member = zipfile.ZipInfo("conversations.json")  # It has a fixed time.
        archive.writestr(member, found["claude.json"], zipfile.ZIP_DEFLATED)
    return found | {"export.zip": packed.getvalue()}


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value) if isinstance(value, list) else 0)
    for key in keys:
        yield value, key
        yield from slots(value[key])


def with_odd_values(name, data, chance):
    records = [json.loads(part) for part in (data.splitlines() if name[-1] == "l" else [data])]
    places = list(slots(records))
    values = json.loads(json.dumps([*ODD, *(holder[key] for holder, key in places[-9:])]))
    for holder, key in chance.sample(places, chance.randint(1, 3)):
        if isinstance(holder, dict) and chance.random() < 0.2:
            del holder[key]
        else:
            holder[key] = chance.choice(values)
    return lines(*records).encode()


def with_odd_bytes(data, chance):
    for _ in range(chance.randint(1, 3)):
        start, other = (chance.randrange(len(data) + 1) for _ in range(2))
        piece = chance.choice([b"", chance.randbytes(1), data[other : other + 30], b'"', b"\n"])
        data = data[:start] + piece + data[start + chance.choice([0, 1, 1, 1, 1, 20, 10**6]) :]
    return data


@pytest.mark.parametrize("name", [*samples(), "corecall.jsonl"])
def test_a_damaged_file_is_imported_or_refused(name, open_memory, tmp_path, save):
    memory, chance = open_memory(tmp_path / "memory.db"), random.Random(name)
    if (sound := samples().get(name)) is None:
        import_file(first := memory.user("first"), FIXTURES / "chat.csv")
        first.prefer("units", "metric")
        export_user(first, text := io.StringIO())
        sound = text.getvalue().encode()
    for round in range(ROUNDS):
        by_value = ".json" in name and round % 4
        data = with_odd_values(name, sound, chance) if by_value else with_odd_bytes(sound, chance)
        user = memory.user(f"user {round}")
        try:
            report = import_file(user, save(data, name), skip_broken=chance.random() < 0.3)
        except CorecallError:
            assert user.version == 0, data
        else:
            assert report.added >= len(user.history(all_scopes=True)), data
