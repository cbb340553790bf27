"""A sample of what `make fuzz-fuse` runs."""

import collections

import pytest
from differential import outcome


@pytest.mark.parametrize("first", [0, 250])
@pytest.mark.thorough
def test_drawn_programs_do_what_they_do_plain(first):
    tally = collections.Counter(map(outcome, range(first, first + 250)))
    assert min(tally["one plan"], tally["in segments"], 5 * tally["strict"]) >= 10
