"""What a runtime builds programs with: literals, structures and the builder."""

import collections
import pickle

import numpy as np
import pytest
from hypothesis import given
from support import assert_same, pick, random_array, rngs

import erased as er
from erased import Instruction, Literal, ops
from erased.op_table import ALL, OPS

NUMBERS = [0, 3, -2, 300, 2**63, 2**70, 0.1, -0.0, 1e300, 2j, True, np.float32(0.1), np.int8(3)]
X = np.arange(6.0).reshape(2, 3)


@given(rngs)
def test_a_literal_is_what_an_eager_op_makes_of_the_number(rng):
    x = random_array(rng, (3, 5), pick(rng, ALL))
    for op in [row for row in OPS.values() if row.arity > 1]:
        inputs = [Literal(pick(rng, NUMBERS)) for _ in range(op.arity)]
        inputs[rng.integers(op.arity)] = 0
        program = pickle.loads(pickle.dumps(er.Program(1, [Instruction(op.name, inputs)], [1])))
        ways = program.run, lambda x, program=program: program.compile(x)(x)
        try:
            expected = ops.call(op.name, *[x if n == 0 else n.value for n in inputs])
        except er.ErasedError as error:
            for way in ways:
                with pytest.raises(type(error)):
                    way(x)
        else:
            for way in ways:
                assert_same(way(x), expected)


def test_literals_in_other_ops_take_no_value_number():
    padded = Instruction("pad", [0, Literal(7)], {"low": [0, 1], "high": [0, 0]})
    cut = Instruction("dynamic_truncate", [1, Literal(2)], {"axis": 1})
    program = er.Program(1, [padded, cut], [2])
    assert program.run(X).tolist() == program.compile(X)(X).tolist() == [[7, 0], [7, 3]]
    assert "%2 = dynamic_truncate(%1, 2, axis=1)" in str(program)


def test_literals_that_python_finds_equal_are_told_apart():
    numbers = [1, 1.0, True, np.float32(1), 0.0, -0.0, np.nan]
    assert len({Instruction("add", [0, Literal(n)]) for n in numbers * 2}) == len(numbers)


@pytest.mark.parametrize(
    "make",
    [
        lambda: Literal("1"),
        lambda: Literal(X),
        lambda: Instruction("add", [0, 2.5]),
        lambda: er.Program(1, [], [Literal(0)]),
        lambda: er.Program(1, [], [0], structure=(1,)),
        lambda: er.Program(1, [], [0], structure=[0.0]),
    ],
)
def test_refusals(make):
    with pytest.raises(er.ProgramError):
        make()


@pytest.mark.parametrize(
    "function",
    [
        lambda x: -x,
        lambda x: (-x,),
        lambda x: [-x],
        lambda x: {"b": (x + 1, None), "a": [x * 2, "text"]},
    ],
)
def test_restoring_gives_what_the_function_returned(function):
    program = pickle.loads(pickle.dumps(er.trace(function, X)))
    for results in (program.run(X), program.compile(X)(X)):
        assert repr(program.restore(results)) == repr(function(X))


def test_structures_that_are_not_the_functions_own():
    pair = collections.namedtuple("Local", "a b")
    traced = pickle.loads(pickle.dumps(er.trace(lambda x: pair(x, -x), X)))
    assert traced.structure == (0, 1) and type(er.trace(lambda x: (x,), X).run(X)) is np.ndarray
    assert er.Program(1, [], [0]).restore(X) == (X,)
    with pytest.raises(er.ArityError):
        traced.restore(X)


def test_a_builder_goes_on_after_a_refusal_and_after_a_program():
    builder = er.ProgramBuilder(X)
    (x,) = builder.inputs
    with pytest.raises(er.ShapeError):
        ops.matmul(x, x)
    ramp = builder.call("iota", shape=(3,), dtype="f4", axis=0)
    assert (ramp.shape, ramp.dtype) == ((3,), "f4")
    first = builder.program(x * ramp)
    second = builder.program([builder.call("add", x, np.ones(3))])
    assert_same(first.compile(X)(X), X * np.arange(3))
    assert_same(second.restore(second.compile(X)(X))[0], X + 1)
    with pytest.raises(er.ProgramError, match="another trace"):
        er.ProgramBuilder(X).program(x)


def test_a_builder_needs_no_input():
    builder = er.ProgramBuilder()
    assert builder.program(builder.call("arange", n=3) * 2).compile()().tolist() == [0, 2, 4]
