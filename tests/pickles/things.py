"""One of every public thing that pickles. To store a release's: `python things.py VERSION`."""

import pickle
import sys
from pathlib import Path

import numpy as np

import erased as er

X = np.arange(12.0).reshape(3, 4)
WEIGHTS = np.array([1.0, 2, 3, 4])


def things():
    """By kind, and then by name. Callables come with the arguments to try them on."""
    indices, starts = np.array([2, 0, 7]), np.array([1, 0])
    gather, scatter = er.GatherSpec([1], [0], [0], 1, [1, 4]), er.ScatterSpec([1], [0], [0], 1)
    size = ((er.dim(0, 0) * 2 + 1 - 1) // 1).min(99).max(er.dim(0, 1))
    reshape = er.Instruction("reshape", [0], {"shape": [size, -1]}, "model.py:3")
    written = er.Program(1, [reshape], [1])
    traced = er.trace(lambda x: ((x * WEIGHTS).mean(0)[::-1], x.astype("f2") + 1), X)
    scale = er.Instruction("clamp", [0, er.Literal(2), er.Literal(np.float32(9))])
    nested = er.Program(1, [scale], [1], structure={"x": (0, None)})
    halve = [("constant", np.float64(2)), ("divide", 0, 1), ("convert", 2, "int32")]
    column_major = er.Layout("f8", (3, 4), order="F")
    calls = {
        "copy": (er.CopyPlan(X, out=column_major), X),
        "slice": (er.SlicePlan(X, [0, 1], [3, 4], [2, 1]), X),
        "reverse": (er.ReversePlan(X, [1]), X),
        "pad": (er.PadPlan(X, [1, 0], [0, -1], [0, 1]), X, 5),
        "concatenate": (er.ConcatenatePlan([X, X], 1), X, X),
        "fused": (er.FusedPlan(halve, X, outputs=[2, 3], inplace=True), X),
        "reduce": (er.ReducePlan("sum", X, 0, keepdims=True, dtype="c16"), X),
        "scan": (er.ScanPlan("prod", X, 0, reverse=True), X),
        "gather": (er.GatherPlan(X, indices, gather, mode="fill"), X, indices),
        "scatter": (er.ScatterPlan(X, indices, X, scatter, combine="maximum"), X, indices, X),
        "dynamic slice": (er.DynamicSlicePlan(X, starts, [2, 2], mode="raise"), X, starts),
        "update": (er.DynamicUpdateSlicePlan(X, X[:1], starts, inplace=True), X, X[:1], starts),
        "dot": (er.DotPlan(X, X, (1, 1), (0, 0), conj=(True, False)), X, X),
        "convolution": (
            er.ConvolutionPlan(X[None], X[None], 2, (1, 3), dtype="c16"),
            X[None],
            X[None],
        ),
        "reduce window": (er.ReduceWindowPlan("min", X, (2, 2), (1, 2), 1, (2, 1)), X),
        "sort": (er.SortPlan(X, 0, descending=True, indices=True), X),
        "free extents": (er.ReducePlan("max", er.Layout("f8", (None, 4)), 0), X),
        "with constants": (er.trace(np.matmul, X, WEIGHTS).compile(X, constants={1: WEIGHTS}), X),
        "compiled": (traced.compile(X), X),
        "at any address": (traced.compile(X, unaligned=[0]), X),
        "a plan's method": (er.CopyPlan(X).execute, X * 0, X),
        "a program's method": (traced.run, X),
        "with literals": (nested.run, X),
        "with dims": (written.run, X),
        "fused function": (er.fuse(np.cumsum, static="axis"), X, 1),
        "fused in place": (er.fuse(np.negative, inplace=True), X),
    }
    values = {
        "layouts": [column_major, er.Layout("i1,f8", (2,), (-3,)), er.Layout("f2", ())],
        "contexts": [
            er.ExecContext.serial(),
            er.ExecContext.max_threads(2),
            er.ExecContext.ambient(),
        ],
        "specs": [gather, scatter],
        "programs": [written, reshape, size],
        "nested program": nested,
        "card": er.ExecutorCard("gpu", "us", "remote", {"add"}, "network"),
        "answers": [er.Unsupported("no"), er.Flushed("gpu", 3)],
        "methods": [er.Layout.of, er.ExecContext.max_threads, er.Program.run],
    }
    names = {name: getattr(er, name) for name in er.__all__ if name != "ops"}
    errors = [x("why") for x in names.values() if isinstance(x, type) and issubclass(x, Exception)]
    return {
        "calls": calls,
        "values": values,
        "with attributes": [
            *errors,
            er.OverlapError("why", 2),
            er.Request("add", [1, 2], {"a": 1}, [((2,), "f4")]),
        ],
        "names": names,
        "ops": {name: getattr(er.ops, name) for name in er.ops.__all__},
    }


if __name__ == "__main__":
    Path(__file__).with_name(f"{sys.argv[1]}.things").write_bytes(pickle.dumps(things()))
