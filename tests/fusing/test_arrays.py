"""A fused function's arrays are NumPy's in type, layout and errors, with work pending."""

import copy
import pickle
import warnings

import numpy as np
import pytest
from comparing import Cases, assert_like_plain

case = Cases()


@case
def identity_and_types(x):
    y = x + 1
    z, xp = y, np
    return y is z, type(y), y.base, y[1:].base is y, isinstance(y, np.ndarray), x + (xp != np)


@case
def scalars_are_numpys(x):
    total, largest = (x + 1).sum(), (x * 2).max()
    table = {largest: 1, total: 2}
    return total, table, f"{total:.1f}", isinstance(total, float), (x > 0).any() is np.True_


@case
def a_scalar_as_a_size(x):
    n = (x.astype(int) % 5).max()
    return x[:n], list(range(n)), [0] * n, np.zeros(n), x[n], "abcdef"[n], x[: 2 * n].reshape(n, 2)


@case
def several_arguments_for_views(x):
    return np.atleast_2d(x - 1, 7)[1].sum(), np.broadcast_arrays(x + 1, (x * 2).max())[1][:3] + 0


@case
def zero_divisors(x):
    n = x.astype(int) % 3
    try:
        return 12 // n, 12 % n, np.divmod(n, n), n // 0, x / 0
    except Exception:
        return -n


@case
def casts_that_are_out_of_range(x):
    y = np.where(x % 3 == 0, np.nan, (x - 20_000) ** 3)
    return [y.astype(kind) for kind in ("i8", "i4", "i2")], (x - 300).astype("u1")


@case
def negative_zeros(x):
    zeros = (-0.0 * x).reshape(200, -1)
    return zeros.sum(), zeros.sum(0), zeros.mean(1), zeros.cumsum(1), zeros[:, :1].sum(1)


@case
def errors_that_raise(x):
    x += 1
    with np.errstate(divide="raise"):
        return 1 / (x - 1)


@case
def errors_that_call(x):
    seen = []
    x += 1
    with np.errstate(all="call", call=lambda *_: seen.append(x[0] + 0)):
        x += 1
        np.log(x - 2)
    return seen


@case
def warnings_that_raise(x):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        return np.sqrt(x - 1)


@case
def warnings_that_are_recorded(x):
    x -= 1
    with warnings.catch_warnings(record=True, action="always") as caught:
        y = np.sqrt(x)
    return np.isnan(y), [(str(each.message), each.lineno) for each in caught]


@case
def orders_of_results(x):
    a = np.asfortranarray(x.reshape(200, -1))
    cube = x.reshape(20, 40, 50).transpose(2, 0, 1)
    return (
        np.roll(a, 1, 1) * 2, np.pad(a, 1), np.stack([a, a]), np.concatenate([a, a], 1), a.copy(),
        np.diff(a), a[[3, 1] * 50], a[:, [3, 1] * 50], cube.max(1), a.cumsum(0),
        np.where(a > 9, a, 0),
        np.zeros_like(cube), cube.astype("f4"), a.flatten(), a.reshape(-1), a[:, None] + 1,
        np.tile(a, 2), np.ascontiguousarray(a), np.array(cube), a.ravel("K") * 2, np.tril(a),
    )  # fmt: skip


@case
def other_dtypes(x):
    y = x + 1
    return (
        y.astype(object)[:3] * 2, np.add(y.astype(">f8"), 1), y.astype("m8[s]") * 2,
        y.view("i8") + 1, y.astype("U8")[:3], (y.astype("g") * 2).astype("f8"),
        y.view("u1")[1:] + 1,
    )  # fmt: skip


class Tagged(np.ndarray):
    def __array_finalize__(self, parent):
        self.first = None if parent is None else float(parent.flat[0])


@case
def subclasses(x):
    tagged = (x + 1).view(Tagged) * 2
    masked = np.ma.masked_less(x + 1, 5) + x * 2
    return tagged, tagged.first, masked.filled(), np.asmatrix((x + 1)[:4].reshape(2, 2)) ** 2


@case
def raw_memory(x):
    y = x + 1
    first = memoryview(y)[0], (x + 2).tobytes()[:8], (x + 3).flat[0], bytes((x + 4).data[:1])
    return (
        first,
        np.frombuffer(y * 2)[:3].copy(),
        pickle.loads(pickle.dumps(y * 3)),
        copy.copy(y + 1),
    )


@case
def changing_an_arrays_layout(x):
    y = x + 1
    z = y * 2
    y.shape = (200, -1)
    w = x + 2
    w.resize(10)
    v = x + 3
    v.flags.writeable = False
    return y + 1, z, w, v


@case
def writing_to_what_is_read_only(x):
    x.setflags(write=False)
    x += 1


@case
def positional_outs(x):
    y, z, w = x * 2, x + 1, x[:9] + 1
    read = z * 2, w * 2
    np.add(y, 1, z)
    np.cumsum(x[:9], 0, None, w)
    np.nan_to_num(y, False)
    np.median(z[::-1], overwrite_input=True)
    return read, z, w


@case
def overlapping_writes(x):
    before = x * 1
    x[1:] = x[:-1] + 10
    x[::-1] += x
    x[x > 50_000] = x[x > 50_000] - before[x > 50_000]
    return before


@case
def selections(x):
    m = x % 3 > 0
    picked, rows = x[m] * 2, x.reshape(-1, 4)
    x[m] = 0
    rows[rows[:, 0] > 9, 1] = rows[rows[:, 0] > 9, 2] + 1
    rows[rows[:, 3] < 99] = -1
    picked += 1
    x[~m] = np.arange(len(x) - len(picked)) * 1.0
    return picked, picked[::2] + 1, x[m].max(), x[x > 1e9], x[x == 3], np.extract(m, x)


@case
def grids_and_random_numbers(x):
    rows, columns = np.mgrid[:200, :200]
    noise, shuffled = np.random.default_rng(0).random(len(x)), x + 1
    np.random.default_rng(0).shuffle(shuffled)
    return rows * columns, np.mgrid[0:1:200j, :200] * 2, noise + x, shuffled, np.r_[x + 1, 2]


@pytest.mark.parametrize("function", case, ids=lambda x: x.__name__)
def test_it_does_what_the_plain_function_does(function):
    count = assert_like_plain(function)
    assert count or function in (writing_to_what_is_read_only, warnings_that_raise)
