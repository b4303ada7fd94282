"""Writes are durable, users are apart, views follow the log, and what is erased is gone."""

from collections import Counter

import pytest

from tests.faults.machine import Game


@pytest.mark.slow
def test_the_store_agrees_with_a_plain_model_through_kills(location, tmp_path):
    url, tally = location if location.startswith("postgresql://") else None, Counter()
    Game(1 if url else 3, tmp_path, url, tally=tally, lengths={}).play(50, kill_share=0.7)
    assert tally["kills midway"] > 5 and tally["edit"] + tally["pin"] > 0
