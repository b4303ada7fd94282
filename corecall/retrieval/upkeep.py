"""Brings a stream's keyword entries and vectors up to date, for new records and old ones alike.

Three jobs each read the log in order. `keywords` mends entries, `openings` embeds the passages
that are worth most, and `vectors` embeds the rest. A job does only what is missing, so an index
is rebuilt by sending the jobs back to the start.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from corecall.memory import indexes
from corecall.memory.indexes import StoredVectors
from corecall.memory.records.base import Record
from corecall.memory.store import StaleError, Store
from corecall.memory.view import View
from corecall.process.priority import give_way
from corecall.retrieval import format_1, index_format, vector_format
from corecall.retrieval.encoder import REFUSED, Encoder
from corecall.retrieval.rules import Rules
from corecall.retrieval.vector_format import ANY_MODEL, Label

_BATCH = 96  # The most events, and about the most passages, in one batch of embedding.
_ENTRIES = 500

Chooser = Callable[[Record], Mapping[int, str]]


@dataclass
class _Batch:
    """What must be done to the vectors of the records up to version `reached`."""

    reached: int
    missing: list[tuple[int, Label]] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)
    """One for each passage in `missing`."""
    relabelled: list[tuple[int, bytes]] = field(default_factory=list)
    outdated: list[int] = field(default_factory=list)


class Upkeep:
    def __init__(self, store: Store, rules: Rules, encoder: Encoder) -> None:
        self._store, self._rules, self._encoder = store, rules, encoder
        self._noticed_model = False

    def notice_rules(self) -> None:
        """Starts a rebuild if the store was last opened with other rules."""
        self._notice("index_rules", self._rules.stamp.hex(), first_is_new=True)

    def notice_model(self) -> bool:
        """The same for the model's files. Once only, or two processes could undo each other."""
        if self._noticed_model or (model := self._encoder.fingerprint()) == ANY_MODEL:
            return False
        began = self._notice("embedder_files", f"{model:08x}", first_is_new=False)
        self._noticed_model = True
        return began

    def keywords(self, view: View, after: int) -> int:
        """Mends a batch of entries. Like each job, it returns the version that it reached."""
        stored = indexes.entries(view, after=after, limit=_ENTRIES)
        doubtful = [each for each in stored if not each[1].startswith(self._rules.stamp)]
        if corrections := self._rules.corrections(view, doubtful):
            # Readers made their own in place of an entry they did not trust, but kept any other.
            trusted = {row.version for row, entry in doubtful if self._rules.trusts(entry)}
            misled = not trusted.isdisjoint(corrections)
            indexes.put_entries(self._store, view, corrections, new_epoch=misled)
            if misled:
                raise StaleError("The view is of the epoch before these entries were mended.")
        return view.version if len(stored) < _ENTRIES else stored[-1][0].version

    def openings(self, view: View, after: int) -> int:
        return self._embed(view, after, vector_format.openings)

    def vectors(self, view: View, after: int) -> int:
        """Waits while `openings` has more than its last batch to do."""
        if view.version - after > _BATCH:
            opened = self._store.positions(view.stream).get("openings", 0)
            if view.version - opened > _BATCH:
                return after
        return self._embed(view, after, vector_format.texts_to_embed)

    def count_stale(self, view: View) -> int:
        """How many entries and rows of vectors say that other rules or another model made them.

        This reads no record, and so it is far quicker than `stale`.
        """
        count = indexes.count_entries_without(view, self._rules.behaviour)
        if (model := self._encoder.fingerprint()) != ANY_MODEL:
            made_by = indexes.count_vectors_by_model(view)
            count += sum(rows for other, rows in made_by.items() if other not in (model, ANY_MODEL))
        return count

    def stale(self, view: View) -> Counter[str]:
        """How many of the stream's "keyword entries" and "vectors" the log would not give now."""
        counts: Counter[str] = Counter()
        for after in range(0, view.version, _ENTRIES):
            part = replace(view, version=min(after + _ENTRIES, view.version))
            stored = indexes.entries(part, after=after, limit=_ENTRIES)
            counts["keyword entries"] += len(self._rules.corrections(part, stored))
            counts["vectors"] += len(self._plan(part, after, lambda _: {}).outdated)
        return +counts

    def _notice(self, setting: str, value: str, *, first_is_new: bool) -> bool:
        """Records the value, and says whether that began a rebuild."""
        if (recorded := self._store.setting(setting)) == value:
            return False
        if rebuild := bool(recorded) or first_is_new:
            indexes.rewind(self._store)
        self._store.set_setting(setting, value)
        return rebuild

    def _embed(self, view: View, after: int, choose: Chooser) -> int:
        if self.notice_model():
            raise StaleError("The jobs have been sent back to the start.")
        batch = self._plan(replace(view, version=min(after + _BATCH, view.version)), after, choose)
        new = []
        if batch.texts:
            if (rows := self._encoder.passages(batch.texts)) is None:
                return after
            # A model that was downloaded for this batch has only now got a fingerprint.
            model, vectors = self._encoder.fingerprint(), iter(rows)
            for version, label in batch.missing:
                pairs = zip(label.passages, vectors, strict=False)
                if made := {number: row.tobytes() for number, row in pairs if row[0] != REFUSED}:
                    label = Label(label.wording, model, list(made))
                    new.append((version, label.write(), b"".join(made.values())))
        if new or batch.relabelled or batch.outdated:
            indexes.put_vectors(
                self._store, view, new, relabelled=batch.relabelled, outdated=batch.outdated
            )
        return batch.reached

    def _plan(self, view: View, after: int, choose: Chooser) -> _Batch:
        batch, model = _Batch(view.version), self._encoder.fingerprint()
        for record, stored in _with_vectors(view, after):
            if len(batch.texts) >= _BATCH:
                batch.reached = record.version - 1
                break
            give_way()
            wording = index_format.wording(index_format.passage_texts(record))
            wanted = dict(choose(record))
            for row in stored:
                label = format_1.read_label(row.label, record, model)
                if label is None or not label.holds(wording, model):
                    batch.outdated.append(row.number)
                    continue
                if format_1.is_unlabelled(row.label):
                    batch.relabelled.append((row.number, label.write()))
                for number in label.passages:
                    wanted.pop(number, None)
            if wanted:
                batch.missing.append((record.version, Label(wording, model, list(wanted))))
                batch.texts += wanted.values()
        return batch


def _with_vectors(view: View, after: int) -> Iterator[tuple[Record, list[StoredVectors]]]:
    stored = defaultdict(list)
    for row in indexes.vectors_of_records(view, after=after):
        stored[row.version].append(row)
    for record in view.written(after=after, limit=view.version - after):
        if record.searchable or stored[record.version]:
            yield record, stored[record.version]
