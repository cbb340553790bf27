"""Executors and registered ops."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import assert_same

import erased as er
from erased import Instruction

X = np.arange(6.0)
NEGATE = er.Request("negate", [X], {}, [((6,), "f8")])


class Boxed:
    """Keeps its values out of sight, and lacks `exp`."""

    def __init__(self, capability=None, spoil=lambda results: results):
        self.card = er.ExecutorCard("boxed", "tests", "local", {"negate", "add", "exp"}, capability)
        self.log, self.spoil = [], spoil

    def execute(self, request):
        if request.op == "exp":
            return er.Unsupported("no exp today")
        self.log.append(request.op)
        return self.spoil(([er.ops.call(request.op, *[box[0] for box in request.inputs])],))

    def flush(self):
        self.log.append("flush")
        return er.Flushed("boxed", 0)

    def upload(self, array):
        self.log.append("upload")
        return [array]

    def download(self, value):
        return value[0]


PROGRAM = er.trace(lambda x: -x + 2, X)


def test_the_cpu_is_the_default():
    assert_same(er.execute(NEGATE)[0], -X)
    cpu = er.CpuExecutor(er.ExecContext.serial())
    assert_same(PROGRAM.run(X, executor=cpu), 2 - X)
    cpu.execute(NEGATE)
    assert cpu.flush() == er.Flushed("cpu", 1) and isinstance(cpu, er.Executor)


def test_a_program_runs_on_the_active_executor_of_its_own_thread():
    (pool := ThreadPoolExecutor(1)).submit(int)  # with no GIL, a new thread would inherit it
    with er.use_executor(Boxed()) as boxed, pool:
        assert_same(PROGRAM.run(X), 2 - X)
        assert_same(pool.submit(PROGRAM.run, X).result(), 2 - X)
        er.ops.negate(X)
    PROGRAM.run(X)
    assert boxed.log == ["upload", "negate", "upload", "add", "flush"]


@pytest.mark.parametrize(
    ("function", "reason"), [(np.exp, "no exp today"), (np.sin, "not on the card")]
)
def test_there_is_no_silent_fallback(function, reason):
    with pytest.raises(er.UnsupportedOpError, match=reason):
        er.trace(function, X).run(X, executor=Boxed())


def test_capabilities():
    guarded = Boxed("network")
    with pytest.raises(er.CapabilityError), er.use_executor(guarded, ["gpu"]):
        pass
    with pytest.raises(er.CapabilityError):
        PROGRAM.run(X, executor=guarded)
    assert not guarded.log
    with er.use_executor(guarded, capabilities=["network"]):
        assert_same(PROGRAM.run(X), 2 - X)


@pytest.mark.parametrize(
    ("error", "spoil"),
    [(er.ArityError, lambda r: r + r), (er.ArityError, lambda r: None),
     (er.ShapeError, lambda r: (r[0][0][:2],)), (er.DTypeError, lambda r: (r[0][0].astype("f4"),)),
     (er.ShapeError, lambda r: ([r[0][0][:2]],))],
)  # fmt: skip
def test_results_are_checked(error, spoil):
    with pytest.raises(error, match="boxed"):
        er.trace(np.negative, X).run(X, executor=Boxed(spoil=spoil))


def top(arrays, attrs):
    order = np.argsort(-er.ops.copy(arrays[0]))[: attrs["k"]]
    if attrs.get("fail"):
        raise KeyError("on purpose")
    return [arrays[0][order], order]


er.register_op(
    "tests.top",
    infer=lambda metas, attrs: [((attrs["k"],), metas[0][1]), ((attrs["k"],), "i8")],
    run=top,
)


def test_a_registered_op_with_several_results():
    assert [x.tolist() for x in er.ops.call("tests.top", X, k=2)] == [[5, 4], [5, 4]]
    steps = [
        Instruction("negate", [0]),
        Instruction("tests.top", [1], {"k": 2}),
        Instruction("add", [2, 3]),
    ]
    traced = er.trace(lambda x: (er.ops.call("tests.top", -x, k=2)[1],) * 2, X)
    for program, expected in [
        (er.Program(1, steps, [4, 3]), [[0, 0], [0, 1]]),
        (traced, [[0, 1]] * 2),
    ]:
        plan = program.compile(X)
        assert [x.tolist() for x in program.run(X)] == [x.tolist() for x in plan(X)] == expected
        with pytest.raises(er.UnsupportedOpError, match="no capsule"):
            plan.capsule()


def test_a_registered_ops_faults():
    for error, attrs in [(KeyError, {"k": 1, "fail": True}), (er.ShapeError, {"k": 9})]:
        with pytest.raises(error):
            er.Program(1, [Instruction("tests.top", [0], attrs)], [1]).compile(X)(X)
    for name in ("add", "tests.top", "tests."):
        with pytest.raises(er.InvalidValueError):
            er.register_op(name, infer=top, run=top)
