"""Cases that are drawn from a seed, by kind. Each is an expression that every library can run."""

import math
from typing import NamedTuple

FLOATS = "f4", "f4", "f8"


class Case(NamedTuple):
    """`formula` and `loops` name the arrays x, y and z, and the library m.

    `loops` is the body of Numba's function, where the formula will not do; None if nothing will.
    """

    arrays: list
    formula: str
    loops: str | None = ""
    torch: str = ""  # where its spelling differs
    jax: str = ""


def random_shape(rng, rank, least=5.0, most=6.7):
    """With a count of elements between those powers of ten."""
    powers = rng.dirichlet([1.5] * rank) * rng.uniform(least, most)
    return tuple(max(2, round(10**power)) for power in powers)


def random_array(rng, shape, dtype):
    return (rng.uniform(0.1, 2, shape) * (1 if dtype[0] in "fc" else 50)).astype(dtype)


def permutation(rng):
    rank = int(rng.integers(2, 6))
    x = random_array(rng, random_shape(rng, rank), rng.choice(["u1", "i2", "f4", "f8", "c16"]))
    while (order := tuple(rng.permutation(rank).tolist())) == tuple(range(rank)):
        pass
    return Case([x], f"x.transpose({order})", torch=f"x.permute({order})")


def arithmetic(rng):
    shape, dtype = random_shape(rng, int(rng.integers(1, 4))), rng.choice([*FLOATS, "i4", "u1"])
    other = [n if rng.random() < 0.7 else 1 for n in shape]
    formula = rng.choice(["x + y", "x * y", "m.maximum(x, y)", "x < y"])
    return Case([random_array(rng, x, dtype) for x in (shape, other)], formula)


def transcendental(rng):
    x = random_array(rng, random_shape(rng, 1), rng.choice(FLOATS))
    return Case([x], f"m.{rng.choice(['exp', 'log', 'tanh', 'sin', 'log1p', 'arctan'])}(x)")


def reduction(rng):
    x = random_array(rng, random_shape(rng, 3), rng.choice(FLOATS))
    name, combine = [("sum", "np.add"), ("amax", "max")][rng.integers(2)]
    axis = int(rng.integers(3))
    x = x.reshape(math.prod(x.shape[:axis]), x.shape[axis], -1)
    loops = f"""
    out = x[:, 0].copy()
    for i in prange(len(x)):
        for j in range(1, x.shape[1]):
            for k in range(x.shape[2]):
                out[i, k] = {combine}(out[i, k], x[i, j, k])
    return out"""
    return Case([x], f"m.{name}(x, 1)", loops)


def indexing(rng):
    width = int(rng.choice([1, 3, 16, 100]))
    rows, count = (random_shape(rng, 1)[0] // width for _ in range(2))
    x, y = random_array(rng, (rows, width), rng.choice(FLOATS)), rng.integers(rows, size=count)
    if rng.random() < 0.5:
        loops = """
    out = np.empty((len(y), x.shape[1]), x.dtype)
    for i in prange(len(y)):
        for k in range(x.shape[1]):
            out[i, k] = x[y[i], k]
    return out"""
        return Case([x, y], "m.take(x, y, 0)", loops, "x.index_select(0, y)")
    loops = """
    out = x.copy()
    for i in range(len(y)):
        for k in range(x.shape[1]):
            out[y[i], k] += z[i, k]
    return out"""
    arrays = [x, y, random_array(rng, (count, width), x.dtype.str[1:])]
    formula = "(np.add.at(out := x.copy(), y, z), out)[1]"
    return Case(arrays, formula, loops, "x.index_add(0, y, z)", "x.at[y].add(z)")


def contraction(rng):
    """Of two tensors, with batch, free and summed axes in any order."""
    kinds = [
        labels[: rng.integers(least, 3)]
        for labels, least in zip(["b", "ij", "kl", "st"], [0, 1, 0, 1], strict=True)
    ]
    batch, rows, columns, summed = kinds
    extents = dict(
        zip(labels := "".join(kinds), random_shape(rng, len(labels), 5.5, 7.3), strict=True)
    )
    specs = ["".join(rng.permutation([*batch, *free, *summed])) for free in (rows, columns)]
    dtype = rng.choice([*FLOATS, "c8"])
    arrays = [random_array(rng, [extents[label] for label in spec], dtype) for spec in specs]
    call = f"m.einsum('{specs[0]},{specs[1]}->{batch}{rows}{columns}', x, y"
    return Case(arrays, f"{call}, optimize=True)", None, f"{call})")


def formula(rng):
    shape, dtype = random_shape(rng, 2), rng.choice(FLOATS)

    def term(ops):
        if not ops:
            return rng.choice(["x", "y", "z"])
        if rng.random() < 0.2:
            return f"m.{rng.choice(['tanh', 'abs', 'cos'])}({term(ops - 1)})"
        left = rng.integers(ops)
        pattern = rng.choice(["({} + {})", "({} - {})", "({} * {})", "m.minimum({}, {})"])
        return pattern.format(term(left), term(ops - 1 - left))

    arrays = [random_array(rng, x, dtype) for x in (shape, shape, shape[1:])]
    return Case(arrays, f"x + {term(rng.integers(3, 40))}")


def by_rows(first, formula):
    return f"""
    out = np.empty_like(x)
    for i in prange(len(x)):
        {first}
        out[i] = {formula}
    return out"""


def normalisation(rng):
    width = int(rng.choice([10, 100, 768, 5000]))
    x = random_array(rng, (random_shape(rng, 1)[0] // width, width), rng.choice(FLOATS))
    if rng.random() < 0.5:
        formula = "(e := m.exp(x - x.max(1, keepdims=True))) / e.sum(1, keepdims=True)"
        return Case(
            [x], formula, by_rows("e = np.exp(x[i] - x[i].max())", "e / e.sum()"), "x.softmax(1)"
        )
    formula = "(c := x - x.mean(1, keepdims=True)) / m.sqrt((c * c).mean(1, keepdims=True) + 1e-5)"
    loops = by_rows("c = x[i] - x[i].mean()", "c / np.sqrt((c * c).mean() + 1e-5)")
    return Case([x], formula, loops, f"m.layer_norm(x, [{width}])")


def stencil(rng):
    rank = int(rng.integers(1, 4))
    x = random_array(rng, [n + 2 for n in random_shape(rng, rank)], rng.choice(FLOATS))
    centre, *others = (
        f"x[{', '.join(rng.choice([':-2', '1:-1', '2:'], rank))}]"
        for _ in range(rng.integers(3, 10))
    )
    return Case([x], f"({' + '.join(others)}) * {centre}")


KINDS = {
    "Transposes": permutation,
    "One arithmetic op": arithmetic,
    "One transcendental": transcendental,
    "Reductions": reduction,
    "Gathers and scatters": indexing,
    "Contractions": contraction,
    "Formulas of 4 to 40 ops": formula,
    "Softmax and layer norm": normalisation,
    "Stencils": stencil,
}
