"""What a function's bytecode can name, and what it does that a trace could not see."""

import dis
import functools
import itertools
from types import CodeType
from typing import NamedTuple

_KEPT = 4096
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
_UNTRACEABLE = {
    "STORE_GLOBAL": "sets a global", "DELETE_GLOBAL": "deletes a global",
    "STORE_ATTR": "sets an attribute", "DELETE_ATTR": "deletes an attribute",
    "IMPORT_NAME": "imports", "LOAD_BUILD_CLASS": "defines a class",
    "MATCH_CLASS": "matches a pattern", "MATCH_MAPPING": "matches a pattern",
    "MATCH_SEQUENCE": "matches a pattern",
}  # fmt: skip
_NEED_REAL_GLOBALS = ("STORE_GLOBAL", "DELETE_GLOBAL", "LOAD_BUILD_CLASS")
# With these, code reaches what it does not name, or needs the very ndarray.
_OPAQUE_GLOBALS = frozenset(["globals", "eval", "exec", "id", "__import__", "breakpoint"])
_OPAQUE_ATTRIBUTES = frozenset([
    "modules", "_getframe", "__globals__", "__closure__", "resize", "setflags", "writeable",
    "shuffle", "permuted", "nditer", "nested_iters", "seterr",
])  # fmt: skip
_DRAWS_WITH_OUT = ("random", "standard_normal", "standard_exponential", "standard_gamma")
_LOUD_ERRORS = ("raise", "warn", "call", "print", "log")


class Facts(NamedTuple):
    """Of a function and those defined inside it."""

    globals: tuple[str, ...]
    attributes: frozenset[str]
    imports: frozenset[str]
    rebinds: frozenset[str]  # its free variables that it sets
    takes_scope: bool  # it runs the same with a view of its globals
    needs_python: str  # why a trace cannot stand for it, if it cannot
    needs_ndarrays: str  # why it cannot have stand-ins at all


def _doubt(before: dis.Instruction, now: dis.Instruction) -> str:
    if before.opname == "PUSH_EXC_INFO" and now.opname != "WITH_EXCEPT_START":
        return "handles exceptions"
    if now.opname == "IS_OP" and not (before.opname == "LOAD_CONST" and before.argval is None):
        return "compares with `is`"
    if now.opname in _ATTRIBUTE_LOADS and now.argval.startswith("__"):
        return "" if now.argval == "__array_namespace__" else f"reads {now.argval}"
    return _UNTRACEABLE.get(now.opname, "")


def _opaque(names: set[str], attributes: set[str], words: set[object]) -> str:
    found = [*(names & _OPAQUE_GLOBALS), *(attributes & _OPAQUE_ATTRIBUTES)]
    if "errstate" in names | attributes and not words.isdisjoint(_LOUD_ERRORS):
        found.append("errstate")
    if "out" in words:  # a generator takes it for an ndarray, unchecked
        found += attributes.intersection(_DRAWS_WITH_OUT)
    return f"uses {min(found)}" if found else ""


def _nested(code: CodeType) -> list[CodeType]:
    inner = [x for x in code.co_consts if isinstance(x, CodeType)]
    return [code, *itertools.chain.from_iterable(map(_nested, inner))]


@functools.lru_cache(_KEPT)
def facts_of(code: CodeType) -> Facts:
    """Reads the bytecode once."""
    named: dict[str, set[str]] = {}
    words: set[object] = set()
    doubts: list[str] = []
    for each in _nested(code):
        steps = [x for x in dis.get_instructions(each) if x.opname != "EXTENDED_ARG"]
        doubts += filter(None, itertools.starmap(_doubt, itertools.pairwise(steps)))
        for step in steps:
            named.setdefault(step.opname, set())
            if isinstance(step.argval, str):
                named[step.opname].add(step.argval)
        for constant in each.co_consts:
            words.update(constant if type(constant) is tuple else [constant])

    def names(*opnames: str) -> set[str]:
        return set().union(*[named.get(opname, ()) for opname in opnames])

    read, attributes = names("LOAD_GLOBAL", "LOAD_NAME"), names(*_ATTRIBUTE_LOADS)
    rebinds = names("STORE_DEREF", "DELETE_DEREF") & set(code.co_freevars)
    opaque = _opaque(read, attributes, words)
    return Facts(
        tuple(sorted(read | names("STORE_GLOBAL"))),
        frozenset(attributes | names("STORE_ATTR")),
        frozenset(names("IMPORT_NAME")),
        frozenset(rebinds),
        named.keys().isdisjoint(_NEED_REAL_GLOBALS),
        opaque or ("sets a nonlocal" if rebinds else next(iter(doubts), "")),
        opaque,
    )
