"""What a call reads follows the job, and not the size of the store. Counted, never timed."""

import tracemalloc
from datetime import timedelta

from corecall.handles.memory import engine_of
from corecall.memory import view
from corecall.transfer import export_user
from tests.fakes import replied, said
from tests.faults.tools import screenshot

SIZE, SCREENS = 200_000, 100

CALLS = {
    "history": lambda user, _: user.history(limit=1),
    "a filter": lambda user, _: user.history(role="system"),
    "context": lambda user, _: user.context("What now?"),
    "recall": lambda user, _: user.context("Which screen did I show?", session="other"),
    "summary": lambda user, _: user.summarize(budget=300),
    "sync": lambda user, _: user.sync([replied("Clicked 99."), said("And now?")]),
    "sync of strangers": lambda user, _: user.sync([said("New."), replied("Also new.")]),
    "export": lambda user, folder: export_user(user, folder / "ada.jsonl"),
    "background work": lambda user, _: engine_of(user).flush(),
    "a dry run": lambda user, _: user.session().forget(dry_run=True),
}


def test_no_call_holds_a_page_of_big_messages(open_memory, location, tmp_path):
    user = open_memory(location, background=False).user("ada")
    engine_of(user).store.on_commit = lambda *_: None  # It leaves a backlog.
    screens = ((screenshot(SIZE, f"Screen {n}"), replied(f"Clicked {n}.")) for n in range(SCREENS))
    user.add([message for pair in screens for message in pair])
    user.context("Load what is loaded once.", session="other")
    peaks = {}
    for name, call in CALLS.items():
        tracemalloc.start()
        call(user, tmp_path)
        peaks[name] = tracemalloc.get_traced_memory()[1] / (SIZE * SCREENS)
        tracemalloc.stop()
    assert {name: share for name, share in peaks.items() if share > 0.5} == {}
    assert [len(str(m.body)) > SIZE for m in user.history()[:4]] == [True, False] * 2


def test_retention_reads_each_summary_a_few_times_at_most(open_memory, tmp_path, monkeypatch):
    memory = open_memory(tmp_path / "memory.db", capture=False)
    memory.user("ada").add([said(f"Crate {n} left.") for n in range(1024)], at="2020-01-01")
    memory.flush()
    summaries = sum(event.kind.startswith("summary.") for event in memory.user("ada").log())
    kinds, decode = [], view.decode
    monkeypatch.setattr(
        view, "decode", lambda kind, *rest: kinds.append(kind) or decode(kind, *rest)
    )
    monkeypatch.setattr("corecall.handles.compaction._BATCH", 32)
    assert memory.compact(retention=timedelta(days=30)).messages_erased == 1024
    assert summaries <= kinds.count("summary") < 3 * summaries
