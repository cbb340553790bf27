"""One plan of each kind, and random uses of ops, instruction lists and programs."""

import numpy as np
import pytest
from support import pick

import erased as er
from erased import Instruction, ops
from erased.op_table import ALL, INTEGER, OPS
from erased.ops.definition import DEFINITIONS, input_like

MAX_RESULT_ELEMENTS = 30_000_000
X = np.arange(12.0).reshape(3, 4)
INDICES, STARTS = np.array([2, 0, 1]), np.array([0, 0])
PLANS = {
    "copy": (er.CopyPlan(X), [X]),
    "slice": (er.SlicePlan(X, [0, 1], [3, 4]), [X]),
    "reverse": (er.ReversePlan(X, [1]), [X]),
    "pad": (er.PadPlan(X, [1, 0], [0, 1]), [X, np.zeros(())]),
    "concatenate": (er.ConcatenatePlan([X, X], 1), [X, X]),
    "fused": (er.FusedPlan([("exp", 0)], X), [X]),
    "reduce": (er.ReducePlan("sum", X, 0), [X]),
    "scan": (er.ScanPlan("sum", X, 0), [X]),
    "gather": (er.GatherPlan(X, INDICES, er.GatherSpec([1], [0], [0], 1, [1, 4])), [X, INDICES]),
    "scatter": (er.ScatterPlan(X, INDICES, X, er.ScatterSpec([1], [0], [0], 1)), [X, INDICES, X]),
    "dynamic slice": (er.DynamicSlicePlan(X, STARTS, [2, 2]), [X, STARTS]),
    "dynamic update": (er.DynamicUpdateSlicePlan(X, X, STARTS), [X, X, STARTS]),
    "dot": (er.DotPlan(X, X, (1, 1)), [X, X]),
    "einsum": (er.EinsumPlan("ij,kj,kl->il", X, X, X), [X, X, X]),
    "convolution": (er.ConvolutionPlan(X[None], X[None], padding=1), [X[None], X[None]]),
    "reduce window": (er.ReduceWindowPlan("max", X, 2), [X]),
    "sort": (er.SortPlan(X, 0, True), [X]),
    "program": (er.trace(lambda x: x / x.sum(), X).compile(X), [X]),
}
every_plan = pytest.mark.parametrize(("plan", "inputs"), PLANS.values(), ids=PLANS)


def alone(instruction, *xs):
    return er.FusedPlan([instruction], *xs)(*xs)


def random_instructions(rng, xs):
    """Instructions, and each value as computed by one plan for each instruction."""
    instructions, results = [], list(xs)
    while len(instructions) < 14:
        op, last = pick(rng, list(OPS.values())), int(rng.integers(len(results)))
        dtype = results[last].dtype
        if rng.random() < 0.1:
            instructions.append(("constant", dtype.type(rng.integers(1, 5))))
            results.append(np.asarray(instructions[-1][1]))
        elif rng.random() < 0.15:
            instructions.append(("convert", last, pick(rng, ALL)))
            results.append(alone(("convert", 0, instructions[-1][2]), results[last]))
        elif dtype.name in op.dtypes and not (op.guard and dtype.name in INTEGER):
            peers = [n for n, x in enumerate(results) if x.dtype == dtype]
            numbers = [pick(rng, peers) for _ in range(op.arity - 1)] + [last]
            if op.name == "select":
                numbers[0] = next((n for n, x in enumerate(results) if x.dtype == bool), None)
            if None not in numbers:
                instructions.append((op.name, *numbers))
                results.append(alone((op.name, *range(op.arity)), *[results[n] for n in numbers]))
    return instructions, results


def random_use(rng, name, x):
    """Operands beyond the first, as arrays or as None for any earlier value, and attributes."""
    axis, other = (int(n) for n in rng.integers(max(x.ndim, 1), size=2))
    extent = x.shape[axis] if x.ndim else 1
    ones, some = [1] * x.ndim, [int(rng.integers(1, n + 1)) if n else 0 for n in x.shape]
    rows = rng.integers(extent or 1, size=3)
    rest = {"window": list(range(1, x.ndim)), "sizes": [1, *x.shape[1:]], "zeros": np.zeros(3, int)}
    if name in OPS:
        return [None] * (OPS[name].arity - 1), {}
    if name.startswith("reduce_") and name != "reduce_window":
        return [], {"axes": pick(rng, [None, axis, -1, -1, 0]), "keepdims": rng.random() < 0.7}
    return {
        "convert": ([], {"dtype": pick(rng, ["i8", "i4", "u1"])}),
        "copy": ([], {"order": pick(rng, "CF")}),
        "transpose": ([], {"perm": rng.permutation(x.ndim).tolist()}),
        "reverse": ([], {"axes": [axis]}),
        "slice": (
            [],
            {
                "starts": [n // 2 for n in some],
                "limits": x.shape,
                "steps": [pick(rng, [1, 2])] * x.ndim,
            },
        ),
        "reshape": ([], {"shape": pick(rng, [[-1], x.shape[::-1], [1, *x.shape]])}),
        "broadcast_to": ([], {"shape": [2, *x.shape]}),
        "broadcast_in_dim": ([], {"shape": [*x.shape, 2], "dims": list(range(x.ndim))}),
        "pad": ([np.array(1, x.dtype)], {"low": ones, "high": ones}),
        "pad_to_match": ([None], {"axis": axis}),
        "extract_diag": ([], {"axis_a": axis, "axis_b": other}),
        "embed_diag": ([], {"axis_a": axis if extent < 9 else 99, "axis_b": other}),
        "gather": (
            [rest["zeros"]],
            {
                "offset_dims": rest["window"],
                "collapsed_slice_dims": [0],
                "start_index_map": [0],
                "index_vector_dim": 1,
                "slice_sizes": rest["sizes"],
            },
        ),
        "scatter": (
            [np.zeros(len(x) if x.ndim else 0, int), None],
            {
                "update_window_dims": rest["window"],
                "inserted_window_dims": [0],
                "scatter_dims_to_operand_dims": [0],
                "index_vector_dim": 1,
            },
        ),
        "take": ([rows], {"axis": axis}),
        "take_along_axis": ([np.zeros(ones, int)], {"axis": axis}),
        "index_add": ([rows, np.array(3, x.dtype)], {"axis": axis}),
        "dynamic_slice": ([np.array(ones, int)], {"sizes": some}),
        "dynamic_update_slice": (
            [pick(rng, [None, np.ones(some, x.dtype)]), np.array(ones, int)],
            {},
        ),
        "dynamic_truncate": ([np.float32(3)], {"axis": axis}),
        "dot_general": ([np.arange(extent)], {"contract": (axis, 0)}),
        "tensordot": ([np.arange(extent)], {"axes": (axis, 0)}),
        "einsum": ([None], {"subscripts": pick(rng, ["...i,...i", "...i,...j->...ji", "i...,i"])}),
        "matmul": ([np.arange(2 * x.shape[-1] if x.ndim else 0).reshape(-1, 2)], {}),
        "iota": (None, {"shape": x.shape, "dtype": "i4", "axis": axis}),
        "arange": (None, {"n": extent}),
        "constant": (None, {"value": 3, "dtype": "i4"}),
        "concatenate": ([None], {"axis": axis}),
        "stack": ([None], {"axis": axis}),
        "convolution": (
            [np.ones((2, x.shape[1] if x.ndim > 1 else 1, *[2] * (x.ndim - 2)), x.dtype)],
            {"padding": 1, "strides": pick(rng, [1, 2])},
        ),
        "reduce_window": (
            [],
            {"op": pick(rng, ["sum", "max"]), "shape": [min(n, 3) or 1 for n in some]},
        ),
        "tril": ([], {}),
        "triu": ([], {}),
    }.get(name, ([], {"axis": axis}))


def random_program(rng, inputs):
    """Integer values, or floats only on their way back to integers, so that every sum is exact."""
    names = [name for name in DEFINITIONS if "." not in name and name != "top_k"]
    names += ["add", "subtract", "multiply", "reduce_sum", "reduce_max", "dynamic_update_slice"] * 7
    results, instructions = list(inputs), []

    def append(op, numbers, attrs):
        operands = [results[n] for n in numbers]
        if op != "dynamic_truncate":  # its shape depends on data, and never grows
            values, definition = [input_like(x, None) for x in operands], DEFINITIONS[op]
            (value,) = definition.results(values, definition.bind(len(values), attrs))
            if np.prod(value.shape) > MAX_RESULT_ELEMENTS:
                raise er.ShapeError("too large to test")
        result = ops.call(op, *operands, **attrs)
        instructions.append(Instruction(op, numbers, attrs))
        results.append(result)
        return len(results) - 1

    def earlier():
        usable = [n for n, x in enumerate(results) if x.dtype.kind in "biu" and x.size < 200_000]
        return pick(rng, usable[-3:] if rng.random() < 0.7 else usable)

    for _ in range(pick(rng, [2, 6, 25])):
        name, first = pick(rng, names), earlier()
        extras, attrs = random_use(rng, name, results[first])
        numbers = [] if extras is None else [first]
        for extra in extras or ():
            fitting = [
                n
                for n in (earlier() for _ in range(5))
                if results[n].ndim <= results[first].ndim
                and all(
                    a in (1, b)
                    for a, b in zip(
                        results[n].shape[::-1], results[first].shape[::-1], strict=False
                    )
                )
            ]
            numbers.append(
                (fitting or [first])[0]
                if extra is None
                else append("constant", [], {"value": extra, "dtype": extra.dtype})
            )
        try:
            made = append(name, numbers, attrs)
        except er.ErasedError:
            continue
        if results[made].dtype.kind not in "biu":
            append("convert", [made], {"dtype": "i4"})
    outputs = [len(results) - 1] + [earlier() for _ in range(rng.integers(3))]
    return er.Program(len(inputs), instructions, outputs), [results[n].copy() for n in outputs]
