"""Pickles from earlier releases still open. Add to these; never rewrite them."""

import copy
import pickle
import pickletools
import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
from pickles.things import things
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


def results_of(function, *arguments):
    results = function(*map(copy.copy, arguments))
    return results if isinstance(results, tuple) else (results,)


@pytest.mark.parametrize("path", [*sorted(STORED.glob("*.things")), None], ids=str)
def test_every_kind_of_thing_opens_whole(path):
    today = things()
    stored = pickle.loads(path.read_bytes() if path else pickle.dumps(today))
    for name, call in stored["calls"].items():
        for got, expected in zip(results_of(*call), results_of(*today["calls"][name]), strict=True):
            assert_same(got, expected)
            assert got.strides == expected.strides
    for kind in ("values", "names", "ops"):
        assert stored[kind] == {name: today[kind][name] for name in stored[kind]}
    described = [(type(x), getattr(x, "args", ()), vars(x)) for x in today["with attributes"]]
    for x in stored["with attributes"]:
        assert (type(x), getattr(x, "args", ()), vars(x)) in described


def test_new_pickles_and_tracebacks_name_only_public_modules():
    words = [x for _, x, _ in pickletools.genops(pickle.dumps(things())) if isinstance(x, str)]
    assert {x for x in words if x.startswith("erased")} == {"erased", "erased.ops"}
    assert traceback.format_exception(er.ShapeError("why")) == ["erased.ShapeError: why\n"]
    assert repr(er.Layout) == "<class 'erased.Layout'>"


@pytest.mark.parametrize("path", sorted(STORED.glob("0*")), ids=lambda path: path.name)
@pytest.mark.thorough
def test_a_pickle_opens_before_erased_is_imported(path):
    code = f"import pickle; print(len(pickle.load(open({str(path)!r}, 'rb'))))"
    assert int(subprocess.check_output([sys.executable, "-P", "-c", code])) >= 3


def test_a_stored_trace_keeps_what_it_accepts():
    mean = pickle.loads((STORED / "traced_mean.program").read_bytes())
    assert mean.run(np.arange(8.0).reshape(4, 2)).tolist() == [3, 4]
    with pytest.raises(er.ShapeError):
        mean.run(np.ones((2, 2)))
