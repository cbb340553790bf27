"""The passes over a formula, by what they print, and by the bits of what they fold."""

import numpy as np
import pytest
from hypothesis import given
from support import assert_same, pick, rngs

import erased as er
from erased.formulas import passes
from erased.formulas.ir import FormulaBuilder
from erased.op_table import OPS


def test_the_passes_on_a_formula_of_halves():
    builder = FormulaBuilder(["float16", "float16", "int8"])
    builder.apply(OPS["sin"], [0])
    quarters = [builder.apply(OPS["divide"], [0, builder.constant(np.float16(4))]) for _ in "ab"]
    total = builder.apply(OPS["multiply"], [quarters[0], builder.apply(OPS["negate"], [1])])
    formula = passes.hoist(passes.optimise(builder.finish([total, quarters[1]])), (False, True))
    assert str(formula).splitlines() == [
        "%0: float16 = input(0)",
        "%1: float16 = input(1)",
        "%2: float32 = constant(0.25)",
        "%3: float16 = constant(-0.0)",
        "%4: float16 = bitwise_xor(%1, %3)",
        "%5: float32 = convert(%4)",
        "for each element:",
        "%6: float32 = convert(%0)",
        "%7: float32 = multiply(%6, %2)",
        "%8: float16 = convert(%7)",
        "%9: float32 = convert(%8)",
        "%10: float32 = multiply(%9, %5)",
        "%11: float16 = convert(%10)",
        "return %11, %8",
    ]


@pytest.mark.parametrize("dividend", [np.ones(3, "i8"), None])
def test_only_a_check_that_always_passes_is_folded(dividend):
    def plan(divisor):
        first = ("constant", np.int64(7)) if dividend is None else ("abs", 0)
        code = [first, ("constant", np.int64(divisor)), ("divide", 1, 2), ("add", 3, 0)]
        return er.FusedPlan(code, np.ones(3, "i8"))

    assert "check" not in plan(3).explain()
    with pytest.raises(er.IntegerDivisionError):
        plan(0)(np.ones(3, "i8"))


@given(rngs)
def test_a_constant_gives_the_bits_of_an_input(rng):
    op = OPS["divide"] if rng.random() < 0.3 else pick(rng, list(OPS.values()))
    dtype = np.dtype(pick(rng, op.dtypes))
    numbers = [1, 2, 3, 64] + [0.5, -0.25, 2.0**-126, 2.0**127, 1e-40, 0.1, np.inf] * (
        "f" in dtype.name
    )
    with np.errstate(over="ignore"):
        items = [np.full(50, pick(rng, numbers)).astype(dtype) for _ in range(op.arity)]
    items[0] = items[0] > 1 if op.name == "select" else items[0]
    expected = er.FusedPlan([(op.name, *range(op.arity))], *items)(*items)
    code = [("constant", x[0]) for x in items]
    args = [n + op.arity * (n > 0 or rng.random() < 0.5) for n in range(op.arity)]
    assert_same(er.FusedPlan([*code, (op.name, *args)], *items)(*items), expected)
