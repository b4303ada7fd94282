"""An agent books a trip in several steps. Its process is killed halfway, and another finishes.

    python examples/crash_survivor.py

The kill comes at the worst moment: the hotel has taken the booking, but the agent has not heard
back. The second worker repeats the request with the same key, so the hotel is booked once.
It needs no LLM or network: the travel service is a folder of files.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from pydantic import BaseModel

from corecall import Memory
from corecall.runs import Run


class Trip(BaseModel):
    city: str = ""
    to_book: list[str] = []
    booked: list[str] = []


# Events say what happened.
class Requested(BaseModel):
    city: str


class Planned(BaseModel):
    items: list[str]


class Booked(BaseModel):
    confirmation: str


# Effects say what to do.
class Plan(BaseModel):
    city: str


class Book(BaseModel):
    item: str


class Report(BaseModel):
    text: str


def decide(trip: Trip, event: Requested | Planned | Booked) -> tuple[Trip, list[BaseModel]]:
    match event:
        case Requested(city=city):
            return Trip(city=city), [Plan(city=city)]
        case Planned(items=items):
            trip = Trip(city=trip.city, to_book=items)
        case Booked(confirmation=confirmed):
            trip = Trip(city=trip.city, to_book=trip.to_book[1:], booked=[*trip.booked, confirmed])
    if trip.to_book:
        return trip, [Book(item=trip.to_book[0])]
    return trip, [Report(text=f"Your trip to {trip.city} is booked: {'; '.join(trip.booked)}.")]


def work(folder: Path, hang_at: str = "") -> None:
    """Starts the trip or, if it was started before, carries on from where it stopped."""
    with Memory(folder / "memory.db") as memory:
        ada = memory.user("ada")

        def plan(effect: Plan, key: str) -> Planned:
            # A real agent would send ada.context(...).messages to its model here.
            return Planned(items=["flight", "hotel", "museum"])

        def book(effect: Book, key: str) -> Booked:
            receipt = folder / f"{key}.booking"
            repeated = receipt.exists()
            if not repeated:
                receipt.write_text(f"{effect.item} {key[:6].upper()}")
            outcome = "already booked" if repeated else "booked"
            print(f"  {effect.item}: {outcome}, key {key}", flush=True)
            if effect.item == hang_at:
                sys.stdin.read()  # The reply never comes.
                sys.exit(1)
            return Booked(confirmation=receipt.read_text())

        def report(effect: Report, key: str) -> None:
            print(f"  {effect.text}")

        run = Run(
            ada,
            "lisbon-trip",
            initial=Trip(),
            reducer=decide,
            events=[Requested, Planned, Booked],
            handlers={Plan: plan, Book: book, Report: report},
        )
        if not run.start(Requested(city="Lisbon")):
            print(f"  resuming after step {run.status().step}")
        run.drive()
        print(f"  replayed to step 3, it had booked: {run.replay(3).booked}")


def main(folder: Path) -> None:
    worker = [sys.executable, __file__, str(folder)]
    print("First worker")
    pipe = subprocess.PIPE
    with subprocess.Popen([*worker, "hotel"], stdin=pipe, stdout=pipe, text=True) as first:
        for line in first.stdout or ():
            print(line, end="")
            if "hotel" in line:
                first.kill()
                print("  killed")
    print("Second worker", flush=True)
    subprocess.run(worker, check=True)
    print(f"The travel service holds {len(list(folder.glob('*.booking')))} bookings.")


if __name__ == "__main__":
    if sys.argv[1:]:
        work(Path(sys.argv[1]), *sys.argv[2:])
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(Path(temporary))
