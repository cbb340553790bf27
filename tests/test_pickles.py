"""Pickles from earlier releases still open. Add to these; never rewrite them."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from samples import PLANS
from support import assert_same

import erased as er

STORED = Path(__file__).with_name("pickles")


@pytest.mark.parametrize("path", sorted(STORED.glob("*.pickle")), ids=lambda path: path.stem)
def test_stored_pickles_open(path):
    stored = pickle.loads(path.read_bytes())
    assert stored["context"] == er.ExecContext.max_threads(2)
    assert stored["dim"] == (er.dim(0, 1) + 1).min(4)
    assert len(stored["plans"]) >= 14
    for name, plan in stored["plans"].items():
        today, inputs = PLANS[name]
        assert_same(plan(*inputs), today(*inputs))


def test_a_stored_trace_keeps_what_it_accepts():
    mean = pickle.loads((STORED / "traced_mean.program").read_bytes())
    assert mean.run(np.arange(8.0).reshape(4, 2)).tolist() == [3, 4]
    with pytest.raises(er.ShapeError):
        mean.run(np.ones((2, 2)))
