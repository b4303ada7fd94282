"""A plain model of what one user's memory holds, and the moves that change both.

Every text has a made-up word of its own, so that it can be looked for in results and in files.
A move looks at the real user only to learn ids. It changes the model, and returns the real call.
"""

import copy
import re
from collections import defaultdict
from dataclasses import dataclass, field

from corecall.transfer import export_user, import_file
from tests.fakes import replied, said

WORD = re.compile(r"zq[a-z]{8}x")
_STATEMENTS = ["I can't eat {}.", "Remind me to return the {}.", "I live in {}.", "Call me {}."]


@dataclass
class Model:
    sessions: dict = field(default_factory=lambda: defaultdict(list))  # The messages that hold.
    hidden: list = field(default_factory=list)  # Each retracted message, with its session.
    spared: dict = field(default_factory=dict)  # Expired messages that statements may quote, by id.
    pinned: dict = field(default_factory=dict)  # Every wording of each, by key or id.
    origins: dict = field(default_factory=dict)  # The messages that first said each, by its id.
    exported: "Model | None" = None
    erased_since_export: bool = False

    def messages(self):
        return [(name, body) for name, bodies in self.sessions.items() for body in bodies]

    def shown(self):
        history = {name: bodies for name, bodies in self.sessions.items() if bodies}
        return history, {key: wordings[-1] for key, wordings in self.pinned.items()}

    def words(self):
        """All that the store may still hold."""
        return set(WORD.findall(repr([self.sessions, self.hidden, self.spared, self.pinned])))

    def lose_statements_of(self, ids):
        for statement in [key for key, origins in self.origins.items() if origins & set(ids)]:
            del self.origins[statement], self.pinned[statement]


def shown(user):
    """The real counterpart of `Model.shown`."""
    history = defaultdict(list)
    for message in user.history():
        history[message.session].append(message.body)
    pinned = [each for each in statements(user) if each.origin == "pinned"]
    return dict(history), {getattr(each, "key", None) or each.id: each.text for each in pinned}


def statements(user):
    state = user.state()
    return [*state.preferences, *state.corrections, *state.facts, *state.tasks]


class Moves:
    """Each returns None where it does not apply."""

    def __init__(self, chance, user, model, file):
        self.chance, self.user, self.model, self.file = chance, user, model, file

    def add(self):
        count = self.chance.choice([1, 2, 20])
        filler = " and so on" * self.chance.choice([0, 0, 30, 500 // count])
        return self._store([replied(f"Crate {self._word()} left{filler}.") for _ in range(count)])

    def capture(self):
        return self._store([said(self.chance.choice(_STATEMENTS).format(self._word()))])

    def repeat(self):
        asked = [body for _, body in self.model.messages() if body["role"] == "user"]
        return asked and self._store([self.chance.choice(asked)])

    def sync(self):
        held = self.model.sessions["resent"]
        if len(held) > 3 and self.chance.random() < 0.5:
            self.model.hidden += [("resent", held.pop()), ("resent", held.pop())]
        held.append(said(self.chance.choice(_STATEMENTS).format(self._word())))
        held.append(replied(f"Noted as {self._word()}."))
        return lambda: self.user.sync(held, session="resent")

    def prefer(self):
        key, value = self.chance.choice(["city", "diet"]), self._word()
        self.model.pinned.setdefault(key, []).append(value)
        return lambda: self.user.prefer(key, value)

    def pin(self):
        chosen = self._vouch()
        return chosen and (lambda: self.user.pin(chosen))

    def edit(self):
        if chosen := self._vouch():
            self.model.pinned[chosen].append(text := f"Reworded to {self._word()}.")
            return lambda: self.user.edit(chosen, text)
        return None

    def forget_message(self):
        logged = self._logged()
        if not (ids := [*logged, *self.model.spared]):
            return None
        id = self.chance.choice(ids)
        if not self.model.spared.pop(id, None):
            name, body = logged[id].session, logged[id].body
            holding = [message.id for message in self.user.history(session=name)]
            if id in holding:
                del self.model.sessions[name][holding.index(id)]
            else:
                self.model.hidden.remove((name, body))
        self.model.lose_statements_of([id])
        return lambda: self.user.forget(id)

    def forget_statement(self):
        if names := [getattr(each, "key", None) or each.id for each in statements(self.user)]:
            name = self.chance.choice(names)
            self.model.pinned.pop(name, None)
            self.model.origins.pop(name, None)
            return lambda: self.user.forget(name)
        return None

    def forget_session(self):
        if not (messages := self.model.messages()):
            return None
        name, _ = self.chance.choice(messages)
        ids = [id for id, message in self._logged().items() if message.session == name]
        if name == "old":
            ids += self.model.spared
            self.model.spared.clear()
        del self.model.sessions[name]
        self.model.hidden[:] = [each for each in self.model.hidden if each[0] != name]
        self.model.lose_statements_of(ids)
        return self.user.session(name).forget

    def erase(self):
        vars(self.model).update(vars(Model(exported=self.model.exported, erased_since_export=True)))
        return self.user.erase

    def export(self):
        if self.user.version:
            export_user(self.user, self.file)
            self.model.exported, self.model.erased_since_export = None, False
            self.model.exported = copy.deepcopy(self.model)
            return lambda: export_user(self.user, self.file.with_suffix(".again.jsonl"))
        return None

    def restore(self):
        """Into the user that it came from, an export changes nothing, not even what is gone."""
        if not (exported := self.model.exported):
            return None
        if self.model.erased_since_export:
            if self.user.version:
                return None
            vars(self.model).update(vars(copy.deepcopy(exported)), exported=exported)
        return lambda: import_file(self.user, self.file)

    def expire(self):
        """This user's share of a compaction of the whole store."""
        old = self.user.history(session="old", role="user")
        self.model.spared |= {message.id: message.body for message in old}
        self.model.sessions.pop("old", None)

    def _store(self, bodies):
        name = self.chance.choice(["one", "two", "old"])
        self.model.sessions[name] += bodies
        return lambda: self.user.add(
            bodies, session=name, at="2020-01-01" if name == "old" else None
        )

    def _vouch(self):
        if not (captured := [each for each in statements(self.user) if each.sources]):
            return None
        chosen = self.chance.choice(captured)
        self.model.pinned.setdefault(chosen.id, [chosen.text])
        self.model.origins[chosen.id] = {each.sources[0] for each in self.user.revisions(chosen.id)}
        return chosen.id

    def _logged(self):
        payloads = (event.payload for event in self.user.log())
        return {each.id: each for each in payloads if each and each.kind == "message"}

    def _word(self):
        return "zq" + "".join(self.chance.choices("bcdfghklmnprtvw", k=8)) + "x"
