import runpy
from pathlib import Path

import numpy as np
import pytest

from corecall.capture import classifier

SCRIPT = Path(__file__).parents[2] / "training" / "capture" / "train.py"


def test_the_weights_know_the_features_of_todays_examples():
    """Fails if the examples or the features change, and the classifier is not retrained."""
    pytest.importorskip("sklearn")
    script = runpy.run_path(str(SCRIPT))
    spellings = [script["as_read"](text) for text, _, _ in script["examples"]()]
    with np.load(classifier.WEIGHTS) as shipped:
        assert np.array_equal(shipped["known"], script["repeated_features"](spellings))
