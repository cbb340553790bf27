"""Each pass, by what it prints. test_programs.py checks the values that they compute together."""

import dataclasses
import itertools
import re

import numpy as np
import pytest

import erased as er
from erased import ops
from erased._kernels.python.arena import Arena
from erased.compiler.allocation import plan_steps
from erased.compiler.prune import prune
from erased.compiler.schedule import Operands, Schedule
from erased.compiler.tasks import Task, TaskList, Temporaries
from erased.graph import values
from erased.layout import view_of
from erased.ops.definition import Definition
from erased.primitives.movement import Copy

F4 = np.dtype("f4")


def after(name, function, *shapes, inplace=None, order="C"):
    layouts = [er.Layout("f4", shape, order=order) for shape in shapes]
    return er.trace(function, *layouts)._passes(*layouts, inplace=inplace).stages[name]


def tasks(*args, **named):
    return [line for line in after(*args, **named) if line[0] != " "]


def test_a_graph_prints_each_kind_of_node():
    assert after("prune", lambda x: (x.T[::-1].reshape(-1).astype("f8") * 2).sum(0), (2, 3)) == [
        "%0: float32[2, 3] = input()",
        "%1: float32[3, 2] = %0[i1, 2-1*i0]",
        "%2: float32[6] = reshaped(%1)",
        "%3: float64[6] = convert(%2)",
        "%4: float64[] = 2.0",
        "%5: float64[6] = multiply(%3, %4)",
        "%6: float64[] = reduce<op='sum', axes=(0,)>(%5)",
        "return %6",
    ]
    text = str(er.trace(abs, np.ones(2))._passes(np.ones(2)))
    names = """prune narrow_factors hoist_small_values fuse find_aliases place realign elide_copies
    finish_products tile""".split()
    assert [line[:-1] for line in text.splitlines() if line[0] != " "] == names


def test_nodes_are_frozen_and_pruning_leaves_them_alone():
    x = values.Input(F4, (3,), ())
    total = values.apply("add", values.apply("exp", x), values.apply("exp", x))
    pruned = prune(Schedule(values.Graph([x], [total]), Operands()))
    kept, (result,) = pruned.items, pruned.graph.outputs
    assert (
        len(kept) == 3 and result.args[0] is result.args[1] and total.args[0] is not total.args[1]
    )
    with pytest.raises(dataclasses.FrozenInstanceError):
        total.args = ()


def test_a_trace_builds_its_graph_once(monkeypatch):
    rules, results = [], Definition.results
    monkeypatch.setattr(Definition, "results", lambda *x: rules.append(x[0].name) or results(*x))
    x = np.ones((2, 3))
    program = er.trace(lambda x: np.exp(x) - x, x)
    program.compile(x), program.compile(x.T.copy().T)
    assert rules == ["exp", "subtract"]
    assert program.compile(x.T).outputs[0].shape == (3, 2) and len(rules) == 4


def test_a_trace_and_its_graph_agree_after_an_attribute_changes():
    x, perm = np.arange(4).reshape(2, 2), np.array([1, 0])
    program = er.trace(lambda x: ops.transpose(x, perm), x)
    perm[:] = [0, 1]
    assert program.run(x).tolist() == program.compile(x)(x).tolist() == x.T.tolist()


def test_prune_merges_equal_views_and_kernels_but_not_zeros_of_other_signs():
    def function(x):
        np.sin(x)
        return x[::-1][:2].cumsum() * 0.0 + x[2:][::-1].cumsum() * -0.0

    lines = "\n".join(after("prune", function, 4))
    assert [lines.count(x) for x in ("sin", "%0[", "scan", "multiply")] == [0, 1, 1, 2]


def test_prune_gives_each_result_a_value_of_its_own():
    assert after("prune", lambda x: (x, (y := -x), y), 4)[-3:] == [
        "%2: float32[4] = copy<order=None>(%0)",
        "%3: float32[4] = copy<order=None>(%1)",
        "return %2, %1, %3",
    ]


@pytest.mark.parametrize(
    ("function", "stored"),
    [
        (lambda x, y: np.exp(x) * x + y, [1]),
        (lambda x, y: (np.exp(x), -x), [2]),
        (lambda x, y: x * np.exp(y), [1, 1]),  # once for each of y, not of x
        (lambda x, y: x * y.astype("f8"), [1]),  # but this is cheap to repeat
        (lambda x, y: (e := np.exp(x)) / e.sum(), [1, 1]),
    ],
)
def test_fusion(function, stored):
    lines = after("fuse", function, (5, 4), 4)
    assert [line.count("%") for line in lines if line.startswith("group")] == stored


def test_fusion_bounds_a_group():
    lines = after("fuse", lambda *xs: sum(xs[1:], xs[0]), *[4] * 100)
    assert len([line for line in lines if line.startswith("group")]) == 2


def appended(x):
    return ops.dynamic_update_slice(-x, np.float32([1]), [0])


@pytest.mark.parametrize(
    ("function", "inplace", "lines"),
    [
        (lambda x: (-x)[::-1], None, ["%1 goes to result 0"]),
        (lambda x: (-x)[1:], None, ["%3 goes to result 0"]),
        (lambda x: -x, True, ["%1 goes to result 0"]),
        (lambda x: -x[::-1], True, []),
        (appended, None, ["%1 goes to result 0", "%4 is done in place"]),
    ],
)
def test_aliasing(function, inplace, lines):
    assert [
        x
        for x in after("find_aliases", function, 4, inplace=inplace)
        if " goes" in x or " done" in x
    ] == lines


def test_tasks_follow_their_inputs_order_and_copy_only_for_a_reshape_that_needs_it():
    assert tasks("place", lambda x: -x, (2, 3), order="F") == [
        "[#2+0:float32[2, 3]/[4, 8]] = map[#3+0:float32[2, 3]/[4, 8]]"
    ]
    flat = [tasks("place", lambda x: -x.reshape(-1), (2, 3), order=order) for order in "CF"]
    assert [len(lines) for lines in flat] == [1, 2] and "copy" in flat[1][0]


def test_only_large_tasks_share_tiles():
    def centred(x):
        return x - x.max(1, keepdims=True)

    (line,) = tasks("tile", centred, (4096, 64))
    assert re.search(r"tiles of \[\d+, 64\] \[reduce<op='max', axes=\(1,\)>, map\]", line)
    assert tasks("tile", centred, (64, 64)) == tasks("place", centred, (64, 64))
    assert len(tasks("tile", lambda x: x - x.max(0), (4096, 64))) == 2


def test_a_formula_feeds_its_reduction():
    (line,) = tasks("tile", lambda x: abs(x).sum(0), (4096, 64))
    assert "reduce<op='sum', axes=(0,)> of map" in line
    assert len(tasks("tile", lambda x: abs(x).sum(0), (4, 64))) == 2


def test_small_values_are_hoisted_out_of_large_work():
    def function(x, y):
        first = x.cumsum(0)
        return first * np.exp(y)

    assert "exp(" in "".join(after("fuse", function, (64, 8), 8)[:4])


@pytest.mark.parametrize(("source", "count"), [("b[2:]", 1), ("a[1:-1]", 1), ("a[2:]", 2)])
def test_a_copy_is_elided_unless_that_would_overwrite_an_operand(source, count):
    def function(a, b):
        return ops.dynamic_update_slice(a, eval(source) * 2, [1])

    assert len(tasks("elide_copies", function, 9, 9, inplace=True)) == count


def test_a_roll_is_read_where_it_lies():
    lines = tasks("tile", lambda x: x + np.roll(x, 1, 0), (4096, 4096))
    assert lines and all("parallel tiles of [" in line for line in lines)


def test_the_arena_pass_reuses_what_is_dead():
    chain = [view_of(er.Layout("f4", 16), buffer) for buffer in range(2, 9)]
    copies = [Task(Copy(F4, (16,)), [b], [a]) for a, b in itertools.pairwise(chain)]
    compiled = plan_steps(TaskList(copies, Temporaries.fromkeys(range(3, 8), 64)))
    assert (len(compiled.steps), compiled.arena_bytes) == (6, 128)


def test_an_arena_never_hands_out_a_byte_twice():
    rng, arena, live, peak = np.random.default_rng(0), Arena(), [], 0
    for _ in range(2000):
        if live and rng.random() < 0.5:
            start, end = live.pop(rng.integers(len(live)))
            arena.free(start, end - start)
            continue
        start = arena.allocate(size := int(rng.integers(1, 999)))
        end = start + size
        assert start % 64 == 0 and end <= arena.size()
        assert all(end <= low or high <= start for low, high in live)
        live.append((start, end))
        peak = max(peak, sum(high - low for low, high in live))
    assert arena.size() < 2 * peak
