import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples" / "crash_survivor.py"


def test_the_second_worker_finishes_the_trip_and_books_nothing_twice():
    done = subprocess.run([sys.executable, EXAMPLE], capture_output=True, text=True, check=True)
    first, second = done.stdout.split("Second worker")

    [key] = re.findall(r"hotel: booked, key (\S+)\n  killed", first)
    assert "museum" not in first
    assert "resuming after step 3" in second
    assert f"hotel: already booked, key {key}" in second
    assert "flight: " not in second
    assert re.search(r"Lisbon is booked: flight \w+; hotel \w+; museum \w+\.", second)
    assert "holds 3 bookings" in second
