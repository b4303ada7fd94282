"""Any text gives each reader of dates a result or a `CorecallError`, in little memory.

Set FUZZ_CASES to a larger number of cases for a long run.
"""

import os
import random
import tracemalloc
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from corecall import CorecallError
from corecall.capture.due import due_date
from corecall.cli.periods import _bounds
from corecall.memory.records import values
from corecall.text.periods import periods
from corecall.transfer.readers.reading import BrokenError, ReadOptions
from corecall.transfer.readers.times import Times, find_zone

REFUSALS = (CorecallError, BrokenError)  # An import reports the second with its place in the file.
CASES = int(os.environ.get("FUZZ_CASES", "2000"))
ZONES = [UTC, ZoneInfo("Pacific/Apia"), ZoneInfo("Europe/London"), timezone(timedelta(hours=-23))]
DAYS = [(2026, 3, 29), (2024, 2, 29), (2026, 12, 31), (2026, 1, 31), (1000, 1, 1), (9000, 12, 31)]
NUMBERS = """0 00 1 2 07 12 13 24 29 30 31 32 53 60 99 0000 0001 1900 2024 2026 9999 10000 45000
    20260230 1700000000 99999999999999999999 1e9 1e999 -1 .5 nan inf ٣ ２ ² 1st 31st 0th a two
    twelve couple few half""".split()  # noqa: SIM905
WORDS = """last next this past in on by at of the ago from since until before after end start
    minute hours day days week weeks weekend fortnight month months quarter year years now today
    tonight tomorrow yesterday morning noon midnight am pm monday fri sunday jan february feb may
    december summer winter christmas utc est z İ ſ ſunday \0 \ud800""".split()  # noqa: SIM905
SHAPES = """2024-02-N|1000-01-01TN:00+N:00|9000-12-31 23:N-N
    |N-N-N|N/N/N|N.N.N N:N|N-N-NTN:N:N+N:N|N-WN-N|N/N|+N:N|N W ago|W N W|in N W|by W N|W W
    |N W N|W N, N|on the N|by N/N|at N:N W|W at NW|the N of W|W of W N|N|W""".split("|")  # noqa: SIM905


def imported(text, now):
    times = Times(ReadOptions(timezone=now.tzinfo))
    if at := times.read(text, "here"):
        values.to_micros(at)
    times.date_order()


READERS = {
    "a question": lambda text, now: [values.to_micros(p.end) for p in periods(text, now)],
    "a task": due_date,
    "an import": imported,
    "an option": lambda text, now: _bounds(text, text, None, now.tzinfo),
    "an argument": lambda text, now: values.to_micros(values.moment(text)),
    "a zone": lambda text, now: now.astimezone(find_zone(text)),
}


def made_up(chance):
    shape = " ".join(map(str.strip, chance.choices(SHAPES, k=chance.choice([1, 1, 1, 2, 4]))))
    return "".join(chance.choice({"N": NUMBERS, "W": WORDS}.get(mark, [mark])) for mark in shape)


@pytest.mark.parametrize("name", READERS)
def test_made_up_dates_give_a_result_or_a_clear_error(name):
    chance, results = random.Random(1), 0
    for _ in range(CASES):
        text = made_up(chance)
        now = datetime(*chance.choice(DAYS), chance.choice([0, 1, 23]), tzinfo=chance.choice(ZONES))
        with suppress(*REFUSALS):
            results += bool(READERS[name](text, now)) or name == "an import"
    assert results > 0


@pytest.mark.timeout(60)  # Work that grew with the square of these would not end in time.
@pytest.mark.parametrize("name", READERS)
def test_a_very_long_text_takes_little_memory(name):
    for piece in ("9", " ", "1/", "last ", "in 9", "may 1 "):
        text = piece * (30_000 // len(piece)) + " days ago"
        tracemalloc.start()
        with suppress(*REFUSALS):
            READERS[name](text, datetime(2026, 3, 1, tzinfo=UTC))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 20_000_000
