"""Runs capture: the rules inside each write, and a classifier or an LLM after it."""

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING

from corecall.capture import by_llm, statements
from corecall.capture.ledger import Ledger
from corecall.capture.own_words import MAX_MESSAGE, Sentence, own_sentences
from corecall.capture.role_play import LOOK_BACK, in_role_play
from corecall.capture.statements import Finding
from corecall.errors import CorecallWarning, ModelError
from corecall.memory.draft import Draft
from corecall.memory.records.base import CURRENT, Item, Message
from corecall.memory.records.tasks import Task
from corecall.memory.store import Store
from corecall.memory.view import View
from corecall.models.llm import LLM
from corecall.text.secrets import has_secret

if TYPE_CHECKING:
    from corecall.capture.classifier import Embed

ACTOR = "capture"
_RECORDS_A_STEP = 200
_SENTENCES_A_STEP = 200


class Capturer:
    """`embed` is used only if `embedder` names the model that the classifier was trained on."""

    def __init__(
        self,
        store: Store,
        *,
        embed: "Embed | None" = None,
        embedder: str = "",
        llm: LLM | None = None,
    ) -> None:
        self._store = store
        self._embed = embed if embedder.endswith(statements.EMBEDDER) else None
        self._llm = llm

    def quick(self, draft: Draft, messages: Sequence[Message]) -> None:
        """Adds to the draft what the rules find in its new messages."""
        ledger = Ledger(draft)
        for n, message in enumerate(messages):
            for sentence in own_sentences(message.text) if _may_capture(message) else ():
                finding = statements.by_rules(sentence)
                unsaved = messages[max(n - LOOK_BACK, 0) : n]
                if not (finding and in_role_play(draft.view, message, unsaved)):
                    ledger.enter(message, sentence, finding)

    def step(self, view: View, after: int) -> int:
        """Captures from one batch of what follows version `after`, and returns where it got to."""
        said, position = self._batch(view, after)
        if not said:
            return position
        found: dict[tuple[str | None, Sentence], Finding | None] = {}
        for scope in dict.fromkeys(message.scope for message, _ in said):
            sentences = [sentence for message, sentence in said if message.scope == scope]
            findings = self._find(view.within(scope), list(dict.fromkeys(sentences)))
            found |= {(scope, sentence): finding for sentence, finding in findings.items()}
        entries = [(m, sentence, found.get((m.scope, sentence))) for m, sentence in said]
        entries = [
            (m, s, finding) for m, s, finding in entries if not (finding and in_role_play(view, m))
        ]
        # Even with nothing found, a sentence may finish a task that an earlier step captured.
        if any(found.values()) or view.count(Task, parent=CURRENT):
            with self._store.derive(view, actor=ACTOR) as draft:
                ledger = Ledger(draft)
                for entry in entries:
                    ledger.enter(*entry)
        return position

    def _batch(self, view: View, after: int) -> tuple[list[tuple[Message, Sentence]], int]:
        records = view.written(after=after, limit=_RECORDS_A_STEP)
        position = records[-1].version if len(records) == _RECORDS_A_STEP else view.version
        messages = [r for r in records if isinstance(r, Message) and _may_capture(r)]
        retracted = {row.id for row in view.rows([m.id for m in messages]) if row.until}
        limit = by_llm.MAX_MESSAGE if self._llm else MAX_MESSAGE
        said: list[tuple[Message, Sentence]] = []
        for message in messages:
            if message.id not in retracted:
                said += [(message, each) for each in own_sentences(message.text, limit=limit)]
            if len(said) >= _SENTENCES_A_STEP:
                return said, message.version
        return said, position

    def _find(self, view: View, sentences: list[Sentence]) -> dict[Sentence, Finding | None]:
        if self._llm is None:
            return self._classify(sentences)
        items = view.read(Item, parent=CURRENT, newest_first=True)
        known = [item.text for item in items if item.origin == "captured"]
        active = view.read(Task, parent=CURRENT, newest_first=True)
        tasks = [task.title for task in active if task.origin == "captured"]
        found: dict[Sentence, Finding | None] = {}
        for chunk in by_llm.chunks(self._llm, [s for s in sentences if not has_secret(s.text)]):
            try:
                found |= by_llm.ask(self._llm, chunk, known=known, tasks=tasks)
            except ModelError as error:
                problem = f"{error} Capture used its built-in classifier instead."
                warnings.warn(problem, CorecallWarning, stacklevel=1)
                found |= self._classify(chunk)
        return found

    def _classify(self, sentences: list[Sentence]) -> dict[Sentence, Finding | None]:
        try:
            findings = statements.by_classifier(sentences, embed=self._embed)
        except ModelError:  # Indexing warns of a missing embedder, and wording alone serves.
            findings = statements.by_classifier(sentences, embed=None)
        return dict(zip(sentences, findings, strict=True))


def _may_capture(message: Message) -> bool:
    return message.role == "user" and message.capture != "none"
