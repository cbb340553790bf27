"""The table of element-wise ops. Loops, plans, docs and tests all read it.

The build runs this file alone, so it imports nothing from the package.
"""

from typing import NamedTuple

BOOL = ("bool",)
SIGNED = ("int8", "int16", "int32", "int64")
UNSIGNED = ("uint8", "uint16", "uint32", "uint64")
INTEGER = SIGNED + UNSIGNED
HALF = ("float16", "bfloat16")
NATIVE_FLOAT = ("float32", "float64")
FLOAT = HALF + NATIVE_FLOAT
COMPLEX = ("complex64", "complex128")
INEXACT = FLOAT + COMPLEX
REAL = INTEGER + FLOAT
NUMBER = REAL + COMPLEX
ORDERED = BOOL + REAL
ALL = BOOL + NUMBER

REAL_PART = dict(zip(COMPLEX, NATIVE_FLOAT, strict=True))
COMPLEX_OF = dict(zip(NATIVE_FLOAT, COMPLEX, strict=True))
UNSIGNED_OF = dict(zip(SIGNED, UNSIGNED, strict=True))


def working_dtype(dtype: str) -> str:
    """Return the dtype that arithmetic on `dtype` is done in: halves compute in float32."""
    return "float32" if dtype in HALF else dtype


def signless_dtype(dtype: str) -> str:
    """Return the dtype whose loops do wrapping arithmetic on `dtype`: unsigned, for any integer."""
    return UNSIGNED_OF.get(dtype) or working_dtype(dtype)


class Op(NamedTuple):
    """One element-wise op. Its scalar function is its `formula`, or `<name>_of` in the loops."""

    name: str
    operands: str  # parameter names, separated by spaces
    dtypes: tuple[str, ...]
    summary: str
    result: str = "same"  # or "bool", "real", "complex"
    cost: int = 1  # time per element, relative to an addition
    exact: bool = True  # if false, built with FMA, so bits may differ between SIMD levels
    lean: bool = False  # inexact and seldom used, so built for size, in a separate module
    signless: bool = False  # signed integers can run the unsigned loop
    scalars: bool = False  # has loops for a scalar on either side
    rare: tuple[str, ...] = ()  # dtypes where `<name>_is_rare` sends arguments to `<name>_rare`
    guard: str = ""  # what an integer right operand is checked as: "divisor" or "exponent"
    formula: str = ""  # the scalar function for real numbers, if one Cython expression says it

    @property
    def arity(self) -> int:
        """The number of operands."""
        return self.operands.count(" ") + 1

    @property
    def family(self) -> str:
        """The module that holds its loops."""
        return "arithmetic" if self.exact else "lean_maths" if self.lean else "maths"

    def result_dtype(self, dtype: str) -> str:
        """Return the name of the result's dtype, for operands of `dtype`."""
        if self.result == "real":
            return REAL_PART.get(dtype, dtype)
        if self.result == "complex":
            return COMPLEX_OF[dtype]
        return "bool" if self.result == "bool" else dtype

    def loop_dtype(self, dtype: str) -> str:
        """Return the dtype whose loop does the work for operands of `dtype`."""
        return signless_dtype(dtype) if self.signless else working_dtype(dtype)


def _maths(name: str, summary: str, rare: tuple[str, ...] = (), cost: int = 8) -> Op:
    return Op(name, "x", INEXACT, summary, cost=cost, exact=False, rare=rare)


def _lean(
    name: str, summary: str, operands: str = "x", cost: int = 12, rare: tuple[str, ...] = ()
) -> Op:
    return Op(name, operands, FLOAT, summary, cost=cost, exact=False, lean=True, rare=rare)


def _division(name: str, dtypes: tuple[str, ...], summary: str, rare: tuple[str, ...]) -> Op:
    return Op(name, "a b", dtypes, summary, cost=6, scalars=name == "divide",
              rare=(*rare, "int64", "uint64"), guard="divisor")  # fmt: skip


def _comparison(name: str, symbol: str) -> Op:
    equality = symbol in ("==", "!=")
    return Op(name, "a b", ALL if equality else ORDERED, f"Whether `a {symbol} b`.", "bool",
              signless=equality, scalars=True, formula=f"a {symbol} b")  # fmt: skip


def _operator(name: str, formula: str, dtypes: tuple[str, ...], scalars: bool = True) -> Op:
    operands, summary = (
        "a b" if " " in formula else "x",
        f"`{formula}`" + "; integers wrap" * (dtypes == NUMBER),
    )
    return Op(
        name, operands, dtypes, f"{summary}.", signless=True, scalars=scalars, formula=formula
    )


_ROWS = (
    _operator("negate", "-x", NUMBER, scalars=False),
    Op("abs", "x", NUMBER, "The magnitude of `x`, real for complex `x`.", "real", rare=COMPLEX),
    Op("sign", "x", NUMBER, "-1, 0 or 1; `x / abs(x)` for complex `x`.", rare=COMPLEX),
    _operator("add", "a + b", NUMBER),
    _operator("subtract", "a - b", NUMBER),
    _operator("multiply", "a * b", NUMBER),
    _division("divide", NUMBER, "`a / b`.", COMPLEX),
    Op("pow", "a b", NUMBER, "`a` to the power `b`.", cost=24, exact=False, rare=REAL,
       scalars=True, guard="exponent"),
    _division("trunc_divide", REAL, "`a / b`, rounded toward zero.", ()),
    _division("floor_divide", REAL, "`a / b`, rounded down, as Python's `//`.", FLOAT),
    _division("fmod", REAL, "The remainder with the sign of `a`, as in C.", FLOAT),
    _division("mod", REAL, "The remainder with the sign of `b`, as Python's `%`.", FLOAT),
    _maths("exp", "e to the power `x`.", COMPLEX),
    _maths("expm1", "`exp(x) - 1`, accurate near zero.", INEXACT),
    _maths("log", "The natural logarithm.", INEXACT),
    _maths("log1p", "`log(1 + x)`, accurate near zero.", COMPLEX),
    _maths("sin", "The sine of `x` radians.", INEXACT, cost=12),
    _maths("cos", "The cosine of `x` radians.", INEXACT, cost=12),
    _maths("tanh", "The hyperbolic tangent.", COMPLEX),
    _maths("sqrt", "The principal square root.", COMPLEX, cost=4),
    _maths("rsqrt", "`1 / sqrt(x)`.", COMPLEX, cost=6),
    _maths("logistic", "`1 / (1 + exp(-x))`.", COMPLEX),
    Op("erf", "x", FLOAT, "The error function.", cost=14, exact=False),
    Op("atan2", "y x", FLOAT, "The angle of the point `(x, y)`.", cost=12, exact=False, rare=FLOAT),
    _lean("tan", "The tangent of `x` radians.", cost=16, rare=FLOAT),
    _lean("arcsin", "The inverse sine, from -pi/2 to pi/2."),
    _lean("arccos", "The inverse cosine, from 0 to pi."),
    _lean("arctan", "The inverse tangent, from -pi/2 to pi/2."),
    _lean("sinh", "The hyperbolic sine."),
    _lean("cosh", "The hyperbolic cosine."),
    _lean("arcsinh", "The inverse hyperbolic sine.", cost=24),
    _lean("arccosh", "The inverse hyperbolic cosine.", cost=24),
    _lean("arctanh", "The inverse hyperbolic tangent."),
    _lean("exp2", "2 to the power `x`.", cost=8),
    _lean("log2", "The logarithm to base 2."),
    _lean("log10", "The logarithm to base 10."),
    _lean("cbrt", "The real cube root."),
    _lean("hypot", "`sqrt(a * a + b * b)`, with no overflow midway.", "a b", cost=6),
    _lean("logaddexp", "`log(exp(a) + exp(b))`, with no overflow midway.", "a b", cost=32),
    _lean("erfc", "`1 - erf(x)`, accurate for large `x`.", cost=32),
    Op("floor", "x", FLOAT, "`x`, rounded down."),
    Op("ceil", "x", FLOAT, "`x`, rounded up."),
    Op("trunc", "x", FLOAT, "`x`, rounded toward zero."),
    Op("round", "x", FLOAT, "The nearest whole number; halves go to the even one."),
    Op("copysign", "a b", FLOAT, "`a`, with the sign of `b`."),
    Op("signbit", "x", FLOAT, "Whether the sign bit of `x` is set, as in -0.0.", "bool"),
    Op("complex", "re im", NATIVE_FLOAT, "The complex number with these parts.", "complex"),
    Op("maximum", "a b", ORDERED, "The larger; NaN wins, and a tie gives `a`.", scalars=True,
       formula="combine(MAX, a, b)"),
    Op("minimum", "a b", ORDERED, "The smaller; NaN wins, and a tie gives `a`.", scalars=True,
       formula="combine(MIN, a, b)"),
    Op("fmax", "a b", FLOAT, "The larger; NaN loses, and a tie gives `a`."),
    Op("fmin", "a b", FLOAT, "The smaller; NaN loses, and a tie gives `a`."),
    _comparison("less", "<"),
    _comparison("less_equal", "<="),
    _comparison("greater", ">"),
    _comparison("greater_equal", ">="),
    _comparison("equal", "=="),
    _comparison("not_equal", "!="),
    Op("clamp", "x lower upper", ORDERED, "`minimum(maximum(x, lower), upper)`.",
       formula="minimum_of(maximum_of(x, lower), upper)"),
    _operator("bitwise_not", "~x", BOOL + INTEGER, scalars=False),
    _operator("bitwise_and", "a & b", BOOL + INTEGER),
    _operator("bitwise_or", "a | b", BOOL + INTEGER, scalars=False),
    _operator("bitwise_xor", "a ^ b", BOOL + INTEGER),
    Op("shift_left", "a b", INTEGER, "`a << b`; 0 past the width.", signless=True, scalars=True),
    Op("shift_right", "a b", INTEGER, "`a >> b`; 0 or -1 past the width.", scalars=True),
    Op("conj", "x", ALL, "The complex conjugate.", signless=True, formula="x"),
    Op("real", "x", ALL, "The real part.", "real", signless=True, formula="x"),
    Op("imag", "x", ALL, "The imaginary part.", "real", signless=True, formula="0"),
    Op("is_finite", "x", ALL, "Whether `x` is neither infinite nor NaN.", "bool", signless=True),
    Op("is_inf", "x", ALL, "Whether `x` is infinite.", "bool", signless=True),
    Op("is_nan", "x", ALL, "Whether `x` is NaN.", "bool", signless=True),
    Op("select", "pred a b", ALL, "`a` where `pred` is true, else `b`.", signless=True,
       formula="a if pred else b"),
)  # fmt: skip

OPS = {op.name: op for op in _ROWS}
