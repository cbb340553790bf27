"""Tries the table of effects: draws a call of any entry, or any syntax, on all kinds of value.

Two rules are at stake. Code that was not rewritten never sees pending work: *spies* note what they
can see whenever one of their methods runs. And a replay's guard misses nothing: all outside state
changes, piece by piece, between calls.

`python tests/fusing/drawn_calls.py FIRST COUNT` runs that many seeds, and shows each that differs.
"""

import collections
import contextlib
import functools
import itertools
import random
import re
import types
import warnings

import numpy as np
from comparing import run_seeds
from support import fuse_mode, with_source

import erased as er
import erased.fusing
from erased._kernels.fusing.rules import registered

CALLS = 6
Point = collections.namedtuple("Point", "a b")
# This has no source, so it is never rewritten.
SPIES = compile(
    """
import weakref
def spying(base, **results):
    def method(name, result):
        def spy(self, *args, **named):
            SEEN.append((name, int(CANARY[0])))
            return result(self, *args, **named) if callable(result) else result
        return spy
    names = "eq lt gt hash repr str format len iter getitem contains index float add radd mul bool"
    own = {x: getattr(base, f"__{x}__", None) for x in names.split()}
    methods = {f"__{x}__": method(x, y) for x, y in (own | results).items() if y is not None}
    return type(f"Spy_{base.__name__}", (base,), methods)
Spy = spying(
    object, index=1, float=1.5, int=1, bool=True, len=2, hash=1, eq=True, lt=False, gt=True, call=1,
    repr="spy", add=1, radd=2, mul=3, rmul=4, neg=5, abs=6, round=7, pow=8, rpow=9, contains=False,
    iter=lambda _: iter([1, 0]), next=0, getitem=1, setitem=0, array=lambda *_, **__: np.ones(2),
    enter=1, exit=False, delitem=0, iadd=1,
)
SpyInt, SpyFloat, SpyText, SpyTuple, SpyList, SpyDict, SpyNumber = map(
    spying, [int, float, str, tuple, list, dict, np.float64]
)
Mortal = spying(object, repr="mortal", **{"del": 0})
def mortal(thing):
    weakref.finalize(thing, lambda: SEEN.append(("callback", int(CANARY[0]))))
    return thing
SpyArray = spying(np.ndarray, array_finalize=0)
SpyClass = spying(type, hash=None, instancecheck=True, subclasscheck=True)("Spied", (), {})
""",
    "<spies>",
    "exec",
)
PRELUDE = with_source("""
import collections, enum, functools, operator, types
class Slotted:
    __slots__ = ("a",)
    def __init__(self, a):
        self.a = a
    def __repr__(self):
        return f"thing({getattr(self, 'a', None)!r})"
class Plain(Slotted):
    a = None
    b = 1
    @property
    def c(self):
        return self.a + self.b
    def __call__(self, *_):
        return self.a
    def __getitem__(self, key):
        return self.a
    def __iter__(self):
        yield self.a
    def __add__(self, other):
        return self.a + other
    __radd__ = __rpow__ = __add__
class Bunch(dict):
    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]
def guarded():
    def stages():
        try:
            yield 1
        finally:
            SEEN.append(("clean-up", int(CANARY[0])))
    next(started := stages())
    return started
def closure(a):
    return lambda *_, b=a: a + b
""")
# Outside state: how each piece is made from a small integer n, and how it is changed in place.
STATE = """
n; n - 2; n / 2; n > 1; n * 1j; n or None; 'ab'[:n]; 'CFK'[n]; b'ab'[:n]; range(n); slice(n, None)
np.int64(n); np.float32(n); np.bool_(n); np.timedelta64(1, 'smh'[n]); [0.0, -0.0, np.nan][n]
np.dtype('dfi'[n]); [float, int, np.float32][n]; [np.add, np.maximum, abs][n]
enum.IntEnum('Colour', 'RED GREEN BLUE')(n + 1); (n, 1); (n,) * n; Point(n, 2); frozenset([n])
closure(n); functools.partial(operator.add, n); np.iinfo('bhi'[n]); np.dtype([('abc'[n], 'f8')])
np.ones((2, 3), order='CFC'[n]); [n, 1] -> v[0] = n; [1] * n -> v[:] = [1] * n
[[n], [1]] -> v[0][0] = n; ([n], 1) -> v[0][0] = n; {'a': n} -> v['a'] = n; {n: 1} -> v[n] = 1
{n} -> v.add(n); bytearray([n]) -> v[0] = n; collections.deque([n]) -> v[0] = n
collections.OrderedDict(a=n) -> v['a'] = n; collections.defaultdict(int, a=n) -> v['a'] = n
Bunch(a=n) -> v['a'] = n; Plain(n) -> v.a = n; Plain(n) -> v.b = n; Plain(n) -> Plain.b = n
Slotted(n) -> v.a = n; types.SimpleNamespace(a=n) -> v.a = n; Plain(n).__call__ -> v.__self__.a = n
closure(n) -> v.__closure__[0].cell_contents = n; closure(n) -> v.__kwdefaults__['b'] = n
type('Holder', (), {'a': n}) -> v.a = n; types.ModuleType('m') -> v.a = n
[n].count -> v.__self__[0] = n; np.array(n) -> v[...] = n; np.array([n, 1]) -> v[0] = n
np.arange(6.0) * n -> v[:] = n; np.arange(6).reshape(2, 3) > n -> v[0] = n
np.eye(3) * n -> v[0] = n; np.zeros(6) -> v.shape = -1, n + 1
np.zeros(2) -> v.flags.writeable = n > 0; np.array([n], object) -> v[0] = n; np.array(['ab'[:n]])
np.zeros(1, [('a', 'f8')])[0] -> v['a'] = n; np.ma.array([n, 1.0]) -> v[0] = n
"""
# What the function has to hand. x is an argument, and y's filling is put off.
VALUES = """
x; y; y; y.T; y[0]; y[:, :2]; y.sum(); y > 2; y[y > 2]; y.astype(int); y.astype(int).max(); (y, x)
[y, y]; [y.max(), 1]; {'a': y}; {'a': y.min()}; iter([y, y]); (v + 1 for v in [y, x]); Plain(y)
Point(y, 1); 0; 1; 2; -1; 0.5; True; None; 'a'; 'C'; (); (1, 0); [0, 1]; ...; float; lambda *a: a[0]
np.add
"""
SPIED = """
Spy(); Spy(); SpyInt(1); SpyFloat(2); SpyText('a'); SpyTuple([1, 0]); SpyList([1, 0]); SpyDict(a=1)
SpyNumber(1); np.ones((2, 3)).view(SpyArray); SpyClass; SpyClass(); [Spy()]; (Spy(), 1)
{'a': Spy()}; {SpyInt(99): 1}; {SpyInt(99)}; frozenset([SpyInt(99)]); slice(Spy(), None)
np.fromiter([Spy(), Spy()], object); np.dtype(float, metadata={'a': Spy()}); int | SpyClass
(SpyClass,)
"""
SYNTAX = """
_ + _; _ * _; _ % _; _ ** _; _ @ _; _ & _; -_; ~_; not _; _ == _; _ != _; _ < _; _ < _ < _; _ in _
_ is _; _ and _; _ or _; _ if _ else _; _[_]; _[_, _]; _[_:_]; _(); _(_); _(*_); _(**_)
dict(a=_, **_); [*_]; {_}; {_: _}; {_: 1, _: 2}; {**_}; {1: 0, 'a': 0, **_}; f"{_}"[:9]
f"{_!r}"[:9]; f"{_:{_}}"; [v for v in _]; len({v for v in _}); [a for a, b in _]; _.a; _.b; _.c
_.real; _.shape; _.T; _.dtype; _.name; _.names; _.start; _.max; _.value; _.base; _.flags.writeable
_.flags.c_contiguous; _.__class__.__name__; _.__dict__; _.__name__
"""
# Each sets r. A bar ends a line.
STATEMENTS = """
r = _|r[_] = _; r = _|r.a = _; r = _|del r[_]; r = _|del r.a; r = _|r[_] += _; r = _|r.a *= _
r = _|r += _; r = _|r *= _; r = _|r &= _; r = _|r.append(_); r = _|r.pop(); r = _|r.update(_)
r = _|r[:] = _; r = _|r = _; r = _|r.clear(); r = _|del r|r = 1; r = 1|_; r, q = _; q, *r = _
(q, r), p = _; r = q = _; r = 1|for r in _: pass; r = 1|for q, r in _: break; with _ as r: pass
r = 1|assert _, _; r = 1|while _: break; r = 1|try: raise _|except TypeError: pass
r = 1|try: 1 / 0|except _: pass; def r(a=_): return a|r = r(); global G|G = r = _|G = 0
"""
# What has a finalizer, and is made within the function.
MORTALS = """
Mortal(); [Mortal()]; (1, Mortal()); {'a': Mortal()}; Plain(Mortal()); [[Plain([Mortal()])]]
mortal(y + 1); mortal(Plain(1)); [mortal(y * 2)]; closure(Mortal()); iter([Mortal()]); guarded()
"""
KEYWORDS = "axis dtype out key order default start copy keepdims initial like reverse".split()


@functools.cache
def entries(text):
    return [entry.strip() for entry in re.split("[;\n]", text.strip())]


# Left out are erased's own, those that show addresses or stale memory, and one that never ends.
TABLE = [
    x for x in registered()
    if not str(getattr(x, "__module__", "")).startswith("erased")
    and x not in (hash, np.empty, np.empty_like, itertools.repeat)
]  # fmt: skip
TABLE += [np.add, np.power, np.sqrt, np.matmul, np.piecewise, np.apply_along_axis]
PYTHONS = [x for x in TABLE if "numpy" not in repr([getattr(x, "__module__", ""), x]).lower()]


class Program:
    """`text` defines `f`, and `pieces` has how its outside state is made and changed."""

    def __init__(self, rng):
        self.rng, self.pieces, self.functions = rng, [], []
        self.has_spies = rng.random() < 0.4
        is_statement = rng.random() < 0.3
        body = (
            self.filled(rng.choice(entries(STATEMENTS)), 1)
            if is_statement
            else f"r = {self.call(1)}"
        )
        names = [f"s{n}" for n in range(len(self.pieces))]
        self.is_argument = [rng.random() < 0.5 for _ in names]
        given = [name for name, flag in zip(names, self.is_argument, strict=True) if flag]
        result = rng.choice(["r", "r", "x * r", "str(r)", "1 if r else 0", "len(r)"])
        tick = "CANARY[...] += 1" if self.has_spies else "pass"
        self.text = "\n    ".join([
            f"def f({', '.join(['x', *given])}):", tick, "y = x + 1", *body.split("|"), tick,
            f"return y * 2, {result}",
        ])  # fmt: skip

    def value(self, depth):
        rng = self.rng
        if depth and rng.random() < 0.2:
            return f"({self.call(depth - 1)})"
        if rng.random() < 0.5:
            text = MORTALS if self.has_spies and rng.random() < 0.3 else VALUES
            return f"({rng.choice(entries(text))})"
        text = SPIED if self.has_spies and rng.random() < 0.6 else STATE
        self.pieces.append(rng.choice(entries(text)).partition(" -> ")[::2])
        return f"s{len(self.pieces) - 1}"

    def call(self, depth):
        rng = self.rng
        if rng.random() < 0.3:
            form = rng.choice(entries(SYNTAX))
        else:
            function = rng.choice(rng.choice([TABLE, PYTHONS]))
            count = 1 if function is iter else rng.choice([1, 1, 2, 2, 3])
            is_method = isinstance(function, types.MethodDescriptorType)
            self.functions.append(function)
            head = f"_.{function.__name__}" if is_method else f"g{len(self.functions) - 1}"
            arguments = ["_"] * (count - is_method)
            arguments += [f"{rng.choice(KEYWORDS)}=_"] * (rng.random() < 0.2)
            form = f"{head}({', '.join(arguments)})"
        return self.filled(form, depth)

    def filled(self, form, depth):
        return re.sub(r"(?<!\w)_(?!\w)", lambda _: self.value(depth), form)


class World:
    def __init__(self, program, seed):
        self.program, self.rng = program, random.Random(seed)
        self.scope = scope = {"__name__": "drawn", "np": np, "Point": Point}
        scope.update(SEEN=[], CANARY=np.zeros(4))
        scope.update({f"g{n}": x for n, x in enumerate(program.functions)})
        for code in [SPIES] * program.has_spies + [PRELUDE, with_source(program.text)]:
            exec(code, scope)
        self.state = [eval(made, scope | {"n": 1}) for made, _ in program.pieces]

    def change(self):
        number, n = self.rng.randrange(len(self.state)), self.rng.randrange(3)
        made, change = self.program.pieces[number]
        if change and self.rng.random() < 0.8:
            # The function may have changed the piece, so that this fails.
            with contextlib.suppress(LookupError, TypeError, ValueError):
                exec(change, self.scope | {"n": n, "v": self.state[number]})
        else:
            self.state[number] = eval(made, self.scope | {"n": n})

    def arguments(self):
        """Sets the globals too."""
        arguments = [np.arange(6.0).reshape(2, 3)]
        for n, (value, flag) in enumerate(zip(self.state, self.program.is_argument, strict=True)):
            arguments.append(value) if flag else self.scope.update({f"s{n}": value})
        return tuple(arguments)

    def run(self, function):
        arguments, start = self.arguments(), self.scope["CANARY"][0]
        self.scope["SEEN"].clear()
        try:
            result = function(*arguments)
        except Exception as error:
            result = error.with_traceback(None)
        optional = [(name, start + n) for name in ("len", "hash") for n in (1, 2)]
        seen = [x for x in self.scope["SEEN"] if x not in optional]
        return isinstance(result, Exception), *map(described, [result, arguments, self.state]), seen


def described(thing, depth=0):
    kind = type(thing)
    if depth < 5 and kind in (list, tuple, dict):
        return [
            kind.__name__,
            *[described(x, depth + 1) for x in (thing.items() if kind is dict else thing)],
        ]
    if (kind is np.ndarray or isinstance(thing, np.generic)) and thing.dtype.kind in "fc":
        rounded = [f"{x + 0:.2g}" for x in thing.ravel().tolist()]
        return kind.__name__, thing.dtype.str, thing.shape, " ".join(rounded)
    text = "" if isinstance(thing, TypeError) else re.sub("0x[0-9a-f]+", "", repr(thing))
    return kind.__name__, "".join(sorted(text)) if "{" in text else text  # a set has no order


def outcome(seed):
    """How the program ran, or else raises `AssertionError`."""
    rng = random.Random(seed)
    with warnings.catch_warnings(action="ignore"), fuse_mode(rng.choice(["on", "check"])):
        may_raise = rng.random() < 0.1
        while True:
            program = Program(rng)
            with contextlib.suppress(SyntaxError):  # as for nested f-strings
                plain = World(program, seed)
                if not plain.run(plain.scope["f"])[0] or may_raise:
                    break
        plain, fused = World(program, seed), World(program, seed)
        function = er.fuse(fused.scope["f"])
        for call in range(CALLS):
            expected, got = plain.run(plain.scope["f"]), fused.run(function)
            assert got == expected, "\n".join([
                f"seed {seed}, call {call}", program.text, f"{program.functions} {program.pieces}",
                *[f"{a} for {b}" for a, b in zip(got, expected, strict=True) if a != b],
            ])  # fmt: skip
            for world in (plain, fused) if program.pieces else ():
                world.change()
        is_replayed = isinstance(function._try(fused.arguments(), {}), er.Plan)
    return "spied" if expected[-1] else "replayed" if is_replayed and program.pieces else "ran"


if __name__ == "__main__":
    run_seeds(outcome)
