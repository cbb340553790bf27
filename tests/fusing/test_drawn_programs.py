"""A sample of what `make fuzz-fuse` runs."""

import collections

import differential
import drawn_calls
import pytest


@pytest.mark.parametrize("first", [0, 250])
@pytest.mark.thorough
def test_drawn_programs_do_what_they_do_plain(first):
    tally = collections.Counter(map(differential.outcome, range(first, first + 250)))
    assert min(tally["one plan"], tally["in segments"], 5 * tally["strict"]) >= 10


@pytest.mark.thorough
def test_drawn_calls_of_the_table_do_what_they_do_plain():
    tally = collections.Counter(map(drawn_calls.outcome, range(500)))
    assert min(tally["spied"], tally["replayed"]) >= 20
