"""Build step: stamp a template's wrappers from the op table. Usage: TEMPLATE OUTPUT."""

import runpy
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from Cython import Tempita

TABLE = runpy.run_path(str(Path(__file__).resolve().parents[2] / "op_table.py"))
POLYNOMIALS, LOOKUPS = [
    tomllib.loads(Path(__file__).with_name("maths").joinpath(name).read_text())
    for name in ("polynomials.toml", "lookups.toml")
]
LONGEST_CHAIN = 7  # a polynomial with more terms is split into two Horner chains
BLOCK = """(
    Target out, const char* a, const char* b, const char* c, Py_ssize_t count, const More* more
) noexcept nogil"""  # the signature of a BlockLoop
SAME_RARE_ARGUMENTS = {  # each key shares the `_is_rare` function of its value
    "cos": "sin", "tan": "sin", "divide": "trunc_divide", "mod": "fmod", "floor_divide": "fmod",
    "complex_cos": "complex_sin", "complex_tanh": "complex_expm1", "complex_log": "complex_sign",
    "complex_logistic": "complex_expm1", "complex_sqrt": "complex_sign",
    "complex_rsqrt": "complex_sign",
}  # fmt: skip
_FLOATS = {"float32": "float", "float64": "double"}


def c_type(dtype: str) -> str:
    """Return the Cython type of one item."""
    if dtype.startswith("complex"):
        return dtype.capitalize()
    if dtype.endswith("float16"):
        return "uint16_t"
    return "uint8_t" if dtype == "bool" else _FLOATS.get(dtype, f"{dtype}_t")


def part_bits(dtype: str) -> int:
    """Return the width in bits of a number, or of each part of a complex one."""
    return int("".join(filter(str.isdigit, TABLE["REAL_PART"].get(dtype, dtype))))


def variants(op: Any) -> Iterator[tuple[str, str]]:
    """Yield each loop of an op as (dtype, which operand is a scalar: "left", "right" or "")."""
    for dtype in dict.fromkeys(map(op.loop_dtype, op.dtypes)):
        yield dtype, ""
        if op.guard == "divisor" and dtype in TABLE["INTEGER"]:
            continue  # a scalar divisor has loops of another kind
        if op.scalars and dtype in TABLE["REAL" if op.cost > 1 else "NUMBER"]:
            yield from [(dtype, "left"), (dtype, "right")]


def operands(op: Any, dtype: str, scalar: str) -> list[tuple[str, str, str]]:
    """Return the (parameter, type, index expression) of each operand."""
    types = ["uint8_t" if name == "pred" else c_type(dtype) for name in op.operands.split()]
    indices = ["0" if scalar == side else "i" for side in ("left", "right", None)]
    return list(zip("abc", types, indices, strict=False))


def call(op: Any, dtype: str, scalar: str, suffix: str) -> str:
    """Return a call of the op's scalar function on element `i`. Any non-zero bool byte is true."""
    load = "<uint8_t>({}_item != 0)" if dtype == "bool" else "{}_item"
    arguments = ", ".join(load.format(name) for name, _, _ in operands(op, dtype, scalar))
    name = f"complex_{op.name}" if dtype in TABLE["COMPLEX"] else op.name
    name = SAME_RARE_ARGUMENTS.get(name, name) if suffix == "is_rare" else name
    return f"{name}_{suffix}[{c_type(dtype)}]({arguments})"


def converted(source: str, target: str) -> str:
    """Return an expression that converts `x` to `target`, or to its real part if it is complex."""
    x = "x.re" if source in TABLE["COMPLEX"] else "(x != 0)" if source == "bool" else "x"
    if target == "bool":
        return "(x.re != 0) | (x.im != 0)" if source in TABLE["COMPLEX"] else "x != 0"
    if target in TABLE["INTEGER"] and source in TABLE["INEXACT"]:
        bits = int(target.split("int")[1]) - (target in TABLE["SIGNED"])
        T, highest = c_type(target), f"<{c_type(target)}>{2**bits - 1}ULL"
        lowest = f"<{T}>(-{highest} - 1)" if target in TABLE["SIGNED"] else f"<{T}>0"
        return f"saturated({x}, {lowest}, {highest})"
    if source in ("int64", "uint64") and target in ("float64", "complex128"):
        return "double_of_integer(x)"
    return f"<{c_type(TABLE['REAL_PART'].get(target, target))}>{x}"


def horner(terms: list[float], t: str = "t", constant: str = "<floating>{}") -> str:
    """Return a polynomial's expression.

    A long one is split into odd and even terms, to cut latency.
    """
    lowest = constant.format(terms[0])
    if len(terms) > LONGEST_CHAIN and t == "t":
        odd, even = (horner(terms[first::2], "t * t", constant) for first in (1, 2))
        return f"mul_add(mul_add({even}, t, {odd}), t, {lowest})"
    return f"mul_add({horner(terms[1:], t, constant)}, {t}, {lowest})" if terms[1:] else lowest


def main(template: str, output: str) -> None:
    """Write the template's functions, and the `LOOPS` dict of those that it names with `loop`.

    A loop that `needs` a C condition has the address 0 at the levels where that is false.
    """
    names: dict[str, str] = {}

    def loop(*words: object, needs: str = "") -> str:
        name = " ".join(str(word) for word in words if word != "")
        function = name.replace(" ", "_").replace("-", "minus") + "_loop"
        names[name] = f"<size_t>{function}" + f" if {needs} else 0" * bool(needs)
        return function

    helpers = (c_type, part_bits, variants, operands, call, converted, horner)
    text = Tempita.sub(  # type: ignore[attr-defined,no-untyped-call,unused-ignore]
        Path(template).read_text(),
        **TABLE,
        **{helper.__name__: helper for helper in helpers},
        BLOCK=BLOCK,
        POLYNOMIALS=POLYNOMIALS,
        LOOKUPS=LOOKUPS,
        LONGEST_CHAIN=LONGEST_CHAIN,
        module=Path(output).stem,
        loop=loop,
    )
    addresses = "".join(f"addresses[{n}] = {address}\n" for n, address in enumerate(names.values()))
    text = (
        f"{text}\n\ncdef size_t addresses[{len(names)}]\n{addresses}"
        f"LOOPS = dict(zip({','.join(names)!r}.split(','), addresses))\n"
    )
    # An untouched file is not compiled again, so a new op rebuilds only its own family.
    if not Path(output).exists() or Path(output).read_text() != text:
        Path(output).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
