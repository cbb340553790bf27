"""Ordinary Python means the same under `er.fuse`, with work pending all the while."""

import collections
import contextlib
import copy
import dataclasses
import enum
import functools
import gc
import inspect
import itertools
import json
import operator
import pickle
import sys
import types
import typing
import warnings
import weakref

import numpy as np
import pytest
from comparing import assert_like_plain

CASES = []
TOTAL = None


def case(function):
    CASES.append(function)
    return function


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
def what_outlives_the_call(x):
    def stages():
        yield x + 1
        yield x + 2

    started = stages()
    next(started)
    return list(iter([x + 1])), (lambda y=x * 3: y)(), next(started), list(map(np.sum, [x + 1]))


@case
def comparing_containers(x):
    a, b = (x + 1).max(), (x + 2).max()
    return (
        [a] == [b - 1],
        a in [b - 1],
        max([a, b]),
        sorted([b, a]),
        (a, 1) < (b, 0),
        {a} == {a + 0},
    )


@case
def chains_and_short_circuits(x):
    log = []

    def noted(value):
        log.append(value)
        return value

    a = (x + 1).min()
    return noted(0) < noted(a) < noted(0) < noted(9), a - 1 or x + 1, a and x * 2, not a, log


@case
def order_of_evaluation(x):
    log, y = [], x + 1

    def noted(value):
        log.append(str(value)[:5])
        return value

    noted(y)[noted(0)] += noted(5)
    noted(y)[noted(1)], noted(y)[noted(2)] = noted(7), noted(8)
    return y, log, {noted("k"): noted(1)}


@case
def unpacking(x):
    (a, b), *rest = (x[:2] + 1, x * 2, x * 3)
    [c, (d, e)] = iter([x + 1, (x + 2)[:2]])
    pairs = [p + q for n, (p, q) in enumerate(zip([x + 1], [x + 2], strict=True))]
    return a, b, rest, c, d, e, pairs, [*(x + 1)[:3]], {**{"y": x + 1}}


@case
def too_many_to_unpack(x):
    x += 1
    a, (b, c) = x, x * 2
    return a, b, c


@case
def nothing_to_unpack(x):
    x += 1
    a, b = 3
    return a, b


@case
def a_bad_call(x):
    x += 1
    return unpacking(x, **{"y": 1})


@case
def a_bad_double_star(x):
    x += 1
    return len(**x.shape)


@case
def an_error_in_numpy(x):
    x += 1
    return (
        (x + 1)
        .reshape(-1, 2)
        .sum(5)
    )  # fmt: skip


@case
def shapes_that_differ(x):
    x *= 2
    return x + x[1:]


@case
def an_unbound_local(x):
    y = x + 1
    del y
    return y  # noqa: F821


@case
def handlers_see_earlier_writes(x):
    try:
        x += 1
        x[len(x)]
    except IndexError as error:
        return x * 2, str(error)
    finally:
        x[::2] = 0


@case
def a_bare_except_in_a_loop(x):
    for _ in range(3):
        try:
            x += 1
            json.dumps(x[:2].tolist())
        except:  # noqa: E722
            x[...] = -1
    return x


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
def the_frame_is_the_originals(x, scale=2):
    y = x * scale
    frame = sys._getframe()
    return (
        sorted(locals()),
        frame.f_locals["y"],
        eval("y + 1"),
        frame.f_lineno,
        frame.f_code.co_name,
    )


@case
def a_nested_function_is_the_original(x):
    def inner(a, b=x + 1, *, c: int = 3):
        """Text."""
        return a + b + c

    return inner(x), inspect.getsource(inner), inner.__doc__, inner.__qualname__


@case
def reference_counts(x):
    y = x + 1
    z = y * 2
    return sys.getrefcount(y), sys.getrefcount(z), sys.getrefcount(x + 1), sys.getrefcount(x[1:])


@case
def globals_and_cells(x):
    global TOTAL
    TOTAL = x + 1
    TOTAL += 1
    count = 0

    def bump():
        nonlocal count
        count += 1
        return globals()["TOTAL"][0] + count

    return bump(), bump()


class Base:
    offset = 1

    def __init__(self, values):
        self.__values = values + self.offset

    @property
    def values(self):
        return self.__values

    def scaled(self, by):
        return self.__values * by

    @classmethod
    def of(cls, values):
        return cls(values * 2)

    @staticmethod
    def twice(values):
        return values * 2


class Derived(Base):
    __slots__ = ("extra",)

    def __init__(self, values):
        super().__init__(values)
        self.extra = values - 1

    def scaled(self, by):
        return super().scaled(by) + self.extra

    def __mul__(self, other):
        return self.scaled(other) if isinstance(other, int) else NotImplemented

    def __rsub__(self, other):
        return other - self.values

    def __iadd__(self, other):
        self.extra += other
        return self

    def __getattr__(self, name):
        return self.extra[0] if name == "first" else object.__getattribute__(self, name)

    def __bool__(self):
        return bool(self.extra[0])

    def __iter__(self):
        yield self.extra[0]

    @functools.cached_property
    def total(self):
        return self.extra.max()


@case
def classes(x):
    thing = Derived.of(x + 1)
    thing += x
    return thing * 3, 1 - thing, thing.first, bool(thing), list(thing), thing.total, Base.twice(x)


@case
def an_operator_that_is_not_implemented(x):
    return Derived(x + 1) * 2.5


@case
def a_missing_attribute(x):
    return hasattr(Derived(x), "nothing"), getattr(x + 1, "mask", 3), Base(x + 1).nothing


@dataclasses.dataclass
class Record:
    values: np.ndarray

    def __post_init__(self):
        self.first = float(self.values[0])


class Point(typing.NamedTuple):
    x: np.ndarray
    y: float = 0.0


class Mode(enum.IntEnum):
    UP = 1


@case
def library_classes(x):
    point, counts = Point(x + 1), collections.defaultdict(lambda: (x + 2)[0])
    space = types.SimpleNamespace(y=x * 2)
    return Record(x + 1).first, point.x * 2, point._replace(y=1), counts[0], space.y + Mode.UP


@case
def builtins_that_iterate(x):
    parts = [x + n for n in range(3)]
    return (
        sum(parts), sum(p[1] for p in parts), sum([0.1] * 10), sum(((p[0],) for p in parts), ()),
        any(p[0] > 1 for p in parts), max(parts, key=lambda p: -p[0]), min(p.max() for p in parts),
        functools.reduce(operator.add, parts), list(itertools.accumulate(parts))[-1],
        dict(zip("abc", parts, strict=True)), tuple(reversed(parts)), list(filter(np.all, parts)),
    )  # fmt: skip


@case
def generators_that_take_values(x):
    def accumulate():
        total = x * 0
        try:
            while True:
                total += yield total
        finally:
            x[0] = total[1]

    def delegate():
        return (yield from accumulate())

    for make in (accumulate, delegate):
        stream = make()
        next(stream)
        stream.send(x + 1)
        stream.close()
    return x


@contextlib.contextmanager
def noting(x, log):
    log.append(x[0])
    yield x + 1
    log.append(x[0])


@case
def context_managers(x):
    log = []
    x += 1
    with noting(x, log) as y, contextlib.suppress(KeyError):
        x += y
        raise KeyError
    return log


@case
def not_a_context_manager(x):
    with x + 1:
        pass


@case
def syntax_that_is_not_rewritten(x):
    x += 1
    import math

    class Local:
        first = x[0]

    x += 1
    match (x * 2)[:2].tolist(), x + 1:
        case [a, _], y if a > 0:
            x += y
    x += 1
    try:
        raise ExceptionGroup("", [ValueError(x[0])])
    except* ValueError:
        x += math.floor(x[1])
    return Local.first


@case
def long_scalar_loops(x):
    y, n = x + 1, 0
    for i in range(3000):
        if i % 7 == 0:
            continue
        y[i] += i
        if i > 2900:
            break
    while n < 3000:
        n += 1
        y[n] -= 1
    for value in y[:2500]:
        n += value
    squares = [i * i for i in range(3000)], {i % 9: y[i] for i in range(3000)}
    return y * 2, n, i, squares, {i % 5 for i in range(3000)}


@case
def loops_with_else(x):
    for _ in range(2):
        x += 1
    else:
        x *= 2
    while x[0] < 9:
        x += 3
    else:
        x -= 1


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def descend(x, n):
    return descend(x, n - 1) if n else x + 1


@case
def recursion(x):
    return x + 1 + fibonacci(15), descend(x + 1, 600)


class Witness:
    def __init__(self, x, log):
        self.x, self.log = x, log

    def __del__(self):
        self.log.append(self.x[0])


@case
def finalizers(x):
    log = []
    first, second, third = Witness(x, log), [Witness(x, log)], Base(x)
    weakref.finalize(third, lambda: log.append(x[0]))
    x += 1
    del first
    x += 1
    second = len(second)
    x += 1
    third = None
    x += 1
    return log


@case
def a_weak_reference_to_a_result(x):
    y = x + 1
    reference, z = weakref.ref(y), y * 2
    del y
    gc.collect()
    return reference(), z


@functools.cache
def cached(n):
    return np.arange(n) * 2.0


@case
def caches_and_callbacks(x):
    x += 1
    peek = np.frompyfunc(lambda a: a + x[0], 1, 1)
    y = np.apply_along_axis(lambda row: row * x[0], 1, (x + 1).reshape(4, -1))
    return cached(3) + x[:3], peek(x[:2] * 2), y, np.vectorize(lambda a: a + x[0])(x[:2] + 1)


@case
def containers_that_hold_themselves(x):
    table, items = {"y": x + 1}, [x + 2]
    table["self"] = table
    items.append(items)
    return table["self"]["y"], items[1][0], len(repr(items))


@case
def grids_and_random_numbers(x):
    rows, columns = np.mgrid[:200, :200]
    noise, shuffled = np.random.default_rng(0).random(len(x)), x + 1
    np.random.default_rng(0).shuffle(shuffled)
    return rows * columns, np.mgrid[0:1:200j, :200] * 2, noise + x, shuffled, np.r_[x + 1, 2]


@pytest.mark.parametrize("function", CASES, ids=lambda x: x.__name__)
def test_it_does_what_the_plain_function_does(function):
    count = assert_like_plain(function)
    assert count or function.__name__ in ("writing_to_what_is_read_only", "warnings_that_raise")
