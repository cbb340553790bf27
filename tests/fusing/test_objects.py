"""Classes, generators and finalizers mean the same under `er.fuse`, with work pending."""

import collections
import contextlib
import dataclasses
import enum
import functools
import gc
import itertools
import operator
import types
import typing
import weakref

import numpy as np
import pytest
from comparing import Cases, assert_like_plain

case = Cases()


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
def a_numpy_number_reads_a_sequences_arrays(x):
    rows = (x + 1, x + 2)
    rows += np.float64(2)
    return rows, [x * 2] + np.int64(1), [x * 3] * np.int64(2)


class Unhashable(type):
    def __eq__(cls, other):
        return cls is other


class Fallback(metaclass=Unhashable):
    def __init__(self, values):
        self.values = values

    def __iter__(self):
        yield self.values + 1

    @property
    def twice(self):
        return self.missing

    def __getattr__(self, name):
        if name != "twice":
            raise AttributeError("no such part")
        return self.values * 2


@case
def attributes_that_fall_back(x):
    thing = Fallback(x + 1)
    try:
        return thing.thrice
    except AttributeError as error:
        return thing.twice, [*thing], error.name, error.obj is thing, hasattr(thing, "other")


def bump(x):
    x += 1


@case
def a_star_is_unpacked_after_the_keywords(x):
    return (lambda *items, _: items[0])(*x[:600], _=bump(x))


class Stream:
    def __init__(self, values):
        self.values = values

    def __aiter__(self):
        self.first = self.values[0]
        return self

    async def __anext__(self):
        raise StopAsyncIteration


@case
def an_async_generator_expression(x):
    stream = Stream(x)
    x += 1
    return callable(v async for v in stream), stream.first


@pytest.mark.parametrize("function", case, ids=lambda x: x.__name__)
def test_it_does_what_the_plain_function_does(function):
    assert assert_like_plain(function)
