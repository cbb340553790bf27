"""Draws NumPy source at random. Its values stay small whole numbers, so every result is exact."""

import functools
import random

PRELUDE = """
import contextlib, functools, threading
import numpy as np
F = 'F'

def helper(x):
    made = np.zeros(x.shape, x.dtype)
    made += x
    return made + (G[0, 0] if OUTSIDE else 1)

def poke(x):
    x[...] = x + 1

def rebind(x):
    global H
    H = x

class Thing:
    def __init__(self, u):
        self.u, self.step = u, 2
    def scaled(self, x):
        return x * self.step % 7
    def advance(self):
        self.u += G
    @property
    def twice(self):
        return self.u * 2

class Pair:
    def __init__(self, left, right):
        self.left, self.right = left, right + 1
    def __add__(self, other):
        return Pair(self.left + other, self.right - other)
    def __getitem__(self, n):
        return self.right if n else self.left
    def __call__(self):
        return self.left - self.right

class Bump:
    def __init__(self, x):
        self.x = x
    def __enter__(self):
        self.x += 1
        return self.x
    def __exit__(self, kind, *_):
        self.x -= 2
        return kind is KeyError

class Witness:
    def __init__(self, x):
        self.x = x
    def __del__(self):
        KEPT.append(foreign.total(self.x))

@contextlib.contextmanager
def doubled(x):
    x *= 2
    yield
    x %= 7

def stages(x):
    yield x + 1
    x[...] = x % 5
    yield x * 2

def adder(x):
    def add(y):
        nonlocal x
        x = (x + y) % 9
        return x
    return add

def in_thread(function, *args):
    thread = threading.Thread(target=lambda: KEPT.append(function(*args)))
    thread.start()
    thread.join()
"""
# What a program may use. One with only the first five may need no Python.
FEATURES = """
writes masks picks outside loops values unknown state escapes classes closures generators with try
threads
""".split()


class Source:
    """`text` defines `make(C)`, which gives the function. All arrays start as `n` by `n`."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.n = n = rng.choice([3, 4, 5, 6, 8, 9] * 4 + [70])
        self.dtype = rng.choice(["f8", "f8", "f4", "i8", "i4", "u1"])
        offered = FEATURES[:5] if rng.random() < 0.35 else FEATURES
        self.features = {x for x in offered if rng.random() < 0.6}
        self.shapes = dict.fromkeys(["a", "b", "state['u']", "thing.u"], (n, n))
        if "outside" in self.features:
            self.shapes.update(dict.fromkeys(["G", "C", "H", "TABLE['w']"], (n, n)))
        self.locals = []
        lines = [x for _ in range(rng.randint(1, 9)) for x in self.statement(0)]
        results = [self.result() for _ in range(rng.randint(0, 3))]
        lines.append(f"return {rng.choice(['({})', '[{}]']).format(''.join(results))}")
        self.text = "\n".join([
            "def make(C):", "    def program(a, b, state, thing, k, s, i):",
            *[f"        {line}" for line in lines], "    return program",
        ])  # fmt: skip

    def choose(self, options):
        """Of (feature, function) pairs, runs one whose feature is on."""
        return self.rng.choice([f for needs, f in options if not needs or needs in self.features])()

    def shape(self):
        rng, n = self.rng, self.n
        extents = [rng.choice([n, n, n - 1, n - 2, n // 2]) for _ in range(2)]
        return rng.choice([(n, n), (n, n), tuple(extents), tuple(extents[:1])])

    def span(self, count, extent):
        rng = self.rng
        step = rng.choice([1, 1, 1, 2] if 2 * count - 1 <= extent else [1])
        start = rng.randint(0, extent - (count - 1) * step - 1)
        last = start + (count - 1) * step
        if rng.random() < 0.15:
            return f"{last}:{start - 1 if start else ''}:-{step}"
        return ":" if count == extent else f"{start}:{last + 1}:{step}"

    def view(self, shape):
        rng = self.rng
        while True:
            name, whole = rng.choice([*self.shapes.items(), *[*self.shapes.items()][-2:] * 2])
            if whole == shape and rng.random() < 0.7:
                return name
            if rng.random() < 0.2:
                name, whole = f"{name}.T", whole[::-1]
            if len(whole) == 2 and shape == whole[:1] == whole[1:] and rng.random() < 0.1:
                return f"{name}.reshape(-1)[::{whole[0] + 1}]"
            axes = sorted(rng.sample(range(len(whole)), min(len(shape), len(whole))))
            if len(axes) == len(shape) and all(
                n <= whole[x] for n, x in zip(shape, axes, strict=True)
            ):
                keys = [
                    self.span(shape[axes.index(x)], n) if x in axes else str(rng.randrange(-n, n))
                    for x, n in enumerate(whole)
                ]
                return f"{name}[{', '.join(keys)}]"

    def number(self):
        rng, some = self.rng, self.shape
        return self.choose([
            ("", lambda: str(rng.randint(0, 5))),
            ("", lambda: rng.choice(["k", "s", "thing.step", "(k + 1)", "(k * k % 3)", "(k > 1)"])),
            ("", lambda: self.view(())),
            ("", lambda: f"{self.array(some(), 1)}.{rng.choice(['max', 'min'])}()"),
            ("", lambda: f"({self.array(some(), 1)} % 3).sum(dtype=a.dtype)"),
            ("outside", lambda: "SCALE"),
            ("values", lambda: f"int({self.view(())} % 4)"),
            ("masks", lambda: self.masked_sum()),
        ])  # fmt: skip

    def masked_sum(self):
        shape = self.shape()
        return f"(({self.view(shape)} % 3)[{self.mask(shape)}].sum() % 5).astype(a.dtype)"

    def mask(self, shape):
        return f"({self.array(shape, 1)} % 4 {self.rng.choice(['<', '>', '==', '!='])} 2)"

    def operand(self, shape, depth):
        if len(shape) == 2 and self.rng.random() < 0.15:
            column = f"{self.array(shape[:1], depth)}[:, None]"
            return self.rng.choice([column, self.array(shape[1:], depth)])
        return self.number() if self.rng.random() < 0.3 else self.array(shape, depth)

    def array(self, shape, depth=2):
        rng, n = self.rng, self.n
        if not depth or rng.random() < 0.25:
            return self.view(shape)
        rank, axis = len(shape), rng.randrange(len(shape))

        def x(shape=shape):
            return self.array(shape, depth - 1)

        def y():
            return self.operand(shape, depth - 1)

        def reduced():
            if rank == 2:
                return f"np.outer({x(shape[:1])} % 5, {x(shape[1:])} % 5)"
            return f"({x((n, *shape))} % 3).{rng.choice(['sum(0, a.dtype)', 'max(0)'])}"

        return self.choose([
            *[("", lambda: f"({x()} {rng.choice('+-')} {y()})")] * 4,
            ("", lambda: f"({y()} + {x()})"),
            ("", lambda: f"({x()} % 11 * ({y()} % 7))"),
            ("", lambda: f"np.{rng.choice(['maximum', 'minimum'])}({x()}, {y()})"),
            ("", lambda: f"np.where({self.mask(shape)}, {x()}, {x()})"),
            ("", lambda: f"{x(shape[::-1])}.T"),
            ("", lambda: f"{x()}.{rng.choice(['copy()', 'astype(a.dtype)', 'copy(F)'])}"),
            ("", lambda: f"{x()}.{rng.choice(['ravel()', 'reshape(-1)'])}.reshape({shape})"),
            ("", lambda: f"np.roll({x()}, {rng.choice(['1', '-2', '3', '1', 'k'])}, {axis})"),
            ("", lambda: f"np.flip({x()}, {axis})"),
            ("", lambda: f"({x()} % 3).cumsum({axis}, a.dtype)"),
            ("", lambda: f"np.diff({x()}, axis={axis}, prepend=a.dtype.type(1))"),
            ("", lambda: f"np.{rng.choice(['zeros', 'ones'])}({shape}, a.dtype)"),
            ("", lambda: f"np.full({shape}, {self.number()}, a.dtype)"),
            ("", lambda: f"np.{rng.choice(['zeros_like', 'asarray', 'array'])}({x()})"),
            ("", lambda: f"({x()} + np.arange({shape[-1]}, dtype=a.dtype))"),
            ("", lambda: f"{rng.choice(['helper', 'thing.scaled'])}({x()})"),
            ("", lambda: f"thing.twice[{','.join([f':{e}' for e in shape] + ['0'] * (2 - rank))}]"),
            ("", reduced),
            ("picks", lambda: f"{x((n, *shape[1:]))}[i[:{shape[0]}]]"),
            ("unknown", lambda: f"np.sort({x()}, {axis})"),
            ("unknown", lambda: f"np.partition({x()}, 0, {axis})"),
            ("unknown", lambda: f"np.{rng.choice(['ascontiguousarray', 'real_if_close'])}({x()})"),
            ("unknown", lambda: f"np.einsum('...->...', {x()})"),
            ("unknown", lambda: f"np.apply_along_axis(lambda r: r + b[0, 0], {axis}, {x()})"),
            ("unknown", lambda: f"foreign.identity({x()})"),
            ("classes", lambda:
                f"(Pair({x()}, {x()}) + {y()}){rng.choice(['[0]', '.right', '()'])}"),
            ("closures", lambda: f"adder({x()})({y()})"),
            ("closures", lambda: f"(lambda p, q=1: p + q - a[0, 0])({x()}, q={y()})"),
            ("closures", lambda: f"foreign.apply(lambda p: p + b[0, 0], {x()})"),
            ("closures", lambda: f"functools.partial(np.subtract, {x()})({y()})"),
            ("generators", lambda: f"sum(p + e for e, p in enumerate([{x()}, {x()}]))"),
            ("generators", lambda: f"{rng.choice(['list', 'tuple'])}(stages({x()}))[k % 2]"),
            ("generators", lambda: f"[p - q for p, q in zip(stages({x()}), [{y()}, 1])][-1]"),
            ("generators", lambda: f"np.stack([*{x()}])"),
            ("values", lambda:
                f"({x()} if {self.number()} > 2 and 0 < {self.number()} < 9 else {x()})"),
            ("masks", lambda: f"np.resize({x()}[{self.mask(shape)}] + 1, {shape})"),
            ("state", lambda: f"RNG.integers(0, 9, {shape}).astype(a.dtype)"),
        ])  # fmt: skip

    def result(self):
        rng = self.rng
        options = [self.number(), self.array(self.shape()), rng.choice([*self.shapes])]
        return rng.choice([*options, *self.locals[-2:]]) + rng.choice([", ", " + 1, "])

    def define(self, text, shape):
        name = f"t{len(self.locals)}"
        self.locals.append(name)
        self.shapes[name] = shape
        return [f"{name} = {text}"]

    def block(self, head, depth):
        body = [x for _ in range(self.rng.randint(1, 3)) for x in self.statement(depth + 1)]
        return [head, *[f"    {line}" for line in body]]

    def assignment(self, depth):
        shape = self.shape()
        if not depth:
            return self.define(self.rng.choice([self.array, self.view])(shape), shape)
        name = self.rng.choice(["a", "b", *self.locals])
        return [f"{name} = {self.array(self.shapes[name])} % 13"]

    def masked_write(self):
        shape = self.shape()
        dest, mask = self.view(shape), self.mask(shape)
        return ["m = " + mask, self.rng.choice([
            f"{dest}[m] = {self.number()}",
            f"{dest}[m] += {self.number()}",
            f"{dest}[m] = {self.view(shape)}[m] + {self.view(shape)}[m] % 5",
            f"{dest}[{mask}] = {self.view(shape)}[{mask}] - 1",
            f"np.add({self.array(shape)}, 1, out={dest}, where=m)",
        ])]  # fmt: skip

    def picked_write(self):
        shape = (self.n, *self.shape()[1:])
        dest, value = self.view(shape), self.array(shape, 1)
        return [self.rng.choice([
            f"{dest}[i] = {value}.copy()", f"{dest}[i] += {value}",
            f"np.add.at({dest}, i // 2, {value} % 5)",
        ])]  # fmt: skip

    def statement(self, depth):
        rng, shape, square = self.rng, self.shape(), (self.n, self.n)
        view, array, block = self.view, self.array, functools.partial(self.block, depth=depth)
        nested, escapes = "" if depth < 2 else "never", "never" if depth else "escapes"
        update, slot = rng.choice(["+=", "-="]), rng.choice(["state['u']", "thing.u"])
        ones, strided = ".replace('-0.', ' 0.').count('1')", "np.lib.stride_tricks.as_strided"
        return self.choose([
            *[("", lambda: self.assignment(depth))] * 5,
            *[("writes", lambda: [f"{view(shape)}[...] = {self.operand(shape, 2)} + 0"])] * 2,
            *[("writes", lambda: [f"{view(shape)}[:] {update} {self.operand(shape, 2)}"])] * 2,
            ("writes", lambda: [f"{view(shape)}[...] = {view(shape)}.copy()"]),
            ("writes", lambda: [f"{view(square)}[...] = {view(square)}"]),
            ("writes", lambda: [f"{view(())} {rng.choice(['', '+'])}= {self.number()}"]),
            ("writes", lambda: [f"np.add({array(shape)}, {array(shape)}, out={view(shape)})"]),
            ("writes", lambda: [f"poke({view(shape)})"]),
            ("writes", lambda: [f"{view(shape)}.fill({rng.randint(0, 9)})"]),
            ("writes", lambda: ["a, b = b, a"]),
            *[("masks", self.masked_write)] * 2,
            ("picks", self.picked_write),
            (nested or "loops", lambda: block(f"for _ in range({rng.choice('k25')}):")),
            (nested or "values", lambda: block(f"if {self.number()} % 2:") + block("else:")),
            (nested or "values", lambda: block(f"if {self.mask(shape)}.all() or k > 1:")),
            ("values", lambda: [f"KEPT.append(repr({array(shape)} + 0){ones})"]),
            ("values", lambda: ["if k == 3:", "    raise KeyError(k)"]),
            (nested or "with", lambda:
                block(f"with {rng.choice(['Bump', 'doubled'])}({view(shape)}):")),
            (nested or "with", lambda:
                block(f"with np.errstate(all='{rng.choice(['ignore', 'raise'])}'):")),
            (nested or "try", lambda: [
                *block("try:"), f"    {view(shape)}[i + k * s] += 1", *block("except IndexError:"),
                *block("finally:"),
            ]),
            (nested or "generators", lambda: block(f"for _ in stages({view(shape)}):")),
            (nested or "loops", lambda:
                [f"j{depth} = 0", *block(f"while (j{depth} := j{depth} + 1) < 3:")]),
            ("generators", lambda: [f"KEPT.append(foreign.drain(stages({view(shape)})))"]),
            ("threads", lambda: [f"in_thread(foreign.total, {array(shape)})"]),
            ("threads", lambda: [f"in_thread(poke, {view(shape)})"]),
            ("classes", lambda: [f"w = Witness({view(shape)})", f"poke({view(square)})", "del w"]),
            ("writes", lambda:
                [f"np.putmask({view(shape)}, {self.mask(shape)}, {rng.randint(0, 9)})"]),
            ("unknown", lambda:
                [f"np.place({view(shape)}, {self.mask(shape)}, {array(shape)} + 0)"]),
            ("unknown", lambda: [f"{view(shape)}.sort()"]),
            ("unknown", lambda: [f"np.copyto({view(shape)}, {array(shape)} + 0)"]),
            ("unknown", lambda: [f"foreign.increment({view(shape)})"]),
            ("unknown", lambda: [f"{view(shape)}.flat[0] = 3"]),
            ("state", lambda: [f"{slot} = {array(square)} % 9"]),
            ("state", lambda: ["thing.step = thing.step % 3 + 1"]),
            ("state", lambda: ["thing.advance()"]),
            ("state", lambda: [f"rebind({array(square)})"]),
            ("state", lambda: [f"TABLE['w'] = {array(square)}"]),
            ("escapes", lambda: [f"KEPT.append({array(shape)})"]),
            ("escapes", lambda: [f"foreign.keep({view(shape)})"]),
            ("escapes", lambda: ["foreign.increment_kept()"]),
            (escapes, lambda: self.define(f"np.asarray(memoryview({view(shape)}))", shape)),
            (escapes, lambda: self.define(f"{strided}({view(shape)})", shape)),
        ])  # fmt: skip
