"""Runs capture: the rules inside each write, and the reader or an LLM after it."""

import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cachetools import LRUCache

from corecall.capture import by_llm, network, reader, rules
from corecall.capture.by_llm import Said
from corecall.capture.findings import REPORTS, Finding, Place
from corecall.capture.ledger import Ledger
from corecall.capture.own_words import own_sentences
from corecall.capture.role_play import LOOK_BACK, in_role_play
from corecall.capture.subjects import Subjects
from corecall.capture.threads import Careful, Quick
from corecall.errors import CorecallWarning, ModelError
from corecall.memory.changes.withholding import withhold_exchange
from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, Item, Message
from corecall.memory.records.tasks import Task
from corecall.memory.store import Store
from corecall.memory.view import View
from corecall.models.llm import LLM
from corecall.process.priority import give_way
from corecall.text.secrets import has_secret

ACTOR = "capture"
_RECORDS_A_STEP = 200
_CHARACTERS_A_STEP = 20_000
_USERS_KEPT = 64
_SHOWN_TO_AN_LLM = 100


class Reading(NamedTuple):
    """What a message holds, and the places in it that are statements already."""

    message: Message
    findings: list[Finding]
    taken: list[Place]


class Capturer:
    def __init__(self, store: Store, *, llm: LLM | None = None) -> None:
        self._store, self._llm = store, llm
        self._subjects: LRUCache[int, tuple[int, Subjects]] = LRUCache(_USERS_KEPT)
        self._lock = threading.Lock()

    def quick(self, draft: Draft, messages: Sequence[Message]) -> None:
        """Adds to the draft what the rules find in its new messages."""
        ledger = Ledger(draft, Quick())
        for n, message in enumerate(messages):
            found = rules.find(own_sentences(message.text)) if _may_capture(message) else []
            unsaved = messages[max(n - LOOK_BACK, 0) : n]
            only_reports = all(finding.kind in REPORTS for finding in found)
            if found and (only_reports or not in_role_play(draft.view, message, unsaved)):
                _enter(draft, ledger, Reading(message, found, []))

    def step(self, view: View, after: int) -> int:
        """Captures from one batch of what follows version `after`, and returns where it got to."""
        readings, position = self.read(view, after)
        found = (each for reading in readings for each in reading.findings)
        only_reports = all(each.kind in REPORTS and not each.may_be_news for each in found)
        if only_reports and not view.read(Task, parent=CURRENT, limit=1):
            return position  # So a new process need not work out the user's subjects for nothing.
        if readings:
            self.commit(view, self.entering(view, readings))
        return position

    def read(self, view: View, after: int) -> tuple[list[Reading], int]:
        """The messages of one batch that hold anything, and the version at which it ends."""
        messages, position = _batch(view, after)
        readings = []
        for message, found in zip(messages, self._find(view, messages), strict=True):
            quick = rules.find(own_sentences(message.text))
            found = rules.reviewed(quick, found, doubting=self._llm is None)
            if found and not in_role_play(view, message):
                places = {finding.place(message) for finding in quick}
                stored = {row.id for row in view.rows([place.id for place in places])}
                taken = sorted(place for place in places if place.id in stored)
                readings.append(Reading(message, found, taken))
        return readings, position

    def entering(self, view: View, readings: Sequence[Reading]) -> Callable[[Draft], None]:
        """Enters the readings in a draft. Called a second time, it has the model's answers."""
        judge = self.judge(view)

        def enter(draft: Draft) -> None:
            ledger = Ledger(draft, judge)
            for reading in readings:
                _enter(draft, ledger, reading)

        return enter

    def commit(self, view: View, enter: Callable[[Draft], None]) -> Draft:
        """Works out the changes outside the write lock. Only if a statement has been written
        meanwhile are they worked out again inside it."""
        enter(rehearsal := Draft(view))
        if not rehearsal.changes:
            return rehearsal
        withholds = any(isinstance(change.record, Message) for change in rehearsal.changes)
        with self._store.derive(view, actor=ACTOR) as draft:
            since = draft.view.events(after=view.version)
            if any(withholds or not event.kind.startswith(Message.kind) for event in since):
                enter(draft)
            else:
                draft.absorb(rehearsal)
        return draft

    def noting(self, view: View, item: Item) -> Callable[[Draft], Item]:
        """Enters a model's note in a draft, and gives the item that holds it.

        The model's work is done here and now, so call this before taking the write lock.
        """
        judge = self.judge(view)
        importance = reader.importance(network.SHIPPED.get(), item.text)
        if item.type == "correction" and importance != "safety":
            importance = "rule"
        note = item.changed({"importance": importance})
        Ledger(Draft(view), judge).note(note)
        return lambda draft: Ledger(draft, judge).note(note)

    def judge(self, view: View) -> Careful:
        model = network.SHIPPED.get()
        with self._lock:
            epoch, subjects = self._subjects.get(view.stream, (None, None))
            if subjects is None or epoch != view.epoch or not view.stream:
                subjects = Subjects(model)
                self._subjects[view.stream] = (view.epoch, subjects)
        subjects.catch_up(view.everywhere())
        return Careful(model, subjects)

    def forget(self, stream: int) -> None:
        """Drops what this process has derived from a stream's statements."""
        with self._lock:
            self._subjects.pop(stream, None)

    def _find(self, view: View, messages: Sequence[Message]) -> list[list[Finding]]:
        if self._llm is None:
            return [_by_reader(message) for message in messages]
        found: dict[str, list[Finding]] = {message.id: [] for message in messages}
        for scope in dict.fromkeys(message.scope for message in messages):
            said = [each for m in messages if m.scope == scope for each in _said(view, m)]
            for chunk in by_llm.chunks(self._llm, said):
                for message, finding in self._ask(self._llm, view.within(scope), chunk):
                    found[message.id].append(finding)
        return list(found.values())

    def _ask(self, llm: LLM, view: View, chunk: list[Said]) -> list[tuple[Message, Finding]]:
        judge, draft = self.judge(view), Draft(view)
        near = [
            held for each in chunk for held, _ in judge.nearest(draft, Item, each.sentence.text)
        ]
        items = view.read(Item, parent=CURRENT, newest_first=True, limit=_SHOWN_TO_AN_LLM)
        tasks = view.read(Task, parent=CURRENT, newest_first=True, limit=_SHOWN_TO_AN_LLM)
        try:
            return by_llm.ask(llm, chunk, known=_captured([*near, *items]), tasks=_captured(tasks))
        except ModelError as error:
            problem = f"{error} Capture used its built-in reader instead."
            warnings.warn(problem, CorecallWarning, stacklevel=1)
        messages = {each.message.id: each.message for each in chunk}.values()
        return [
            (message, finding)
            for message in messages
            for finding in reader.read(
                network.SHIPPED.get(),
                message.text,
                [each.sentence for each in chunk if each.message is message],
            )
        ]


def _enter(draft: Draft, ledger: Ledger, reading: Reading) -> None:
    message = reading.message
    if draft.touches(message.id) and not draft.get(Message, message.id):
        return  # An earlier message of the batch had it withheld.
    if any(finding.kind == "forget" and finding.sure for finding in reading.findings):
        withhold_exchange(draft, message)
    if draft.get(Message, message.id):
        ledger.enter(*reading)


def _batch(view: View, after: int) -> tuple[list[Message], int]:
    records = view.written(after=after, limit=_RECORDS_A_STEP)
    position = records[-1].version if len(records) == _RECORDS_A_STEP else view.version
    messages = [r for r in records if isinstance(r, Message) and _may_capture(r)]
    rows = view.rows([message.id for message in messages])
    holding = {row.version for row in rows if view.sees(row) and not row.until}
    batch, size = [], 0
    for message in (message for message in messages if message.version in holding):
        batch.append(message)
        if (size := size + len(message.text)) >= _CHARACTERS_A_STEP:
            return batch, message.version
    return batch, position


def _by_reader(message: Message) -> list[Finding]:
    give_way()
    sentences = own_sentences(message.text)
    return reader.read(network.SHIPPED.get(), message.text, sentences) if sentences else []


def _said(view: View, message: Message) -> Iterator[Said]:
    place = (message.at, message.version)
    last = view.read(Message, parent=message.parent, before=place, newest_first=True, limit=1)
    replies = [each.text for each in last if each.role == "assistant" and each.capture != "none"]
    for sentence in own_sentences(message.text, limit=by_llm.MAX_MESSAGE):
        if not has_secret(sentence.text):
            yield Said(message, sentence, "".join(replies))


def _captured(held: Sequence[Item | Task]) -> list[str]:
    return list(dict.fromkeys(each.text for each in held if each.origin == "captured"))


def _may_capture(message: Message) -> bool:
    return message.role == "user" and message.capture != "none"
