"""Python's statements and frames mean the same under `er.fuse`, with work pending all the while."""

import inspect
import json
import sys

import numpy as np
import pytest
from comparing import Cases, assert_like_plain

case = Cases()
TOTAL = None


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
    for _ in range(3):
        while x[0] < 0:
            pass
        else:
            x += 1
            break


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def descend(x, n):
    return descend(x, n - 1) if n else x + 1


@case
def recursion(x):
    return x + 1 + fibonacci(15), descend(x + 1, 600)


@pytest.mark.parametrize("function", case, ids=lambda x: x.__name__)
def test_it_does_what_the_plain_function_does(function):
    assert assert_like_plain(function)
