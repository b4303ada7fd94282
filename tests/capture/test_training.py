"""The talk that trains the reader, and the file that ships."""

import re
import runpy
from pathlib import Path

from corecall.capture import network

TALK = runpy.run_path(str(Path(__file__).parents[2] / "training/capture/conversations.py"))


def test_every_label_in_the_talk_is_well_formed():
    users = [*TALK["users"](held_out=True), *TALK["users"](held_out=False)]
    turns = [turn for user in users for turn in user.turns]
    assert {label.kind for turn in turns for label in turn.labels} == set(network.TAGS[1:])
    unread = re.compile(rf"\{{(?:{'|'.join(network.TAGS)}) \S+:")
    assert [turn.text for turn in turns if unread.search(turn.text)] == []


def test_what_ships_is_at_most_25_megabytes():
    assert sum(path.stat().st_size for path in network.FOLDER.iterdir()) <= 25_000_000
