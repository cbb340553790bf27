"""Questions about a graph: what a value depends on, and whether computing it can fail."""

import operator
from collections.abc import Sequence

from erased.graph.values import Apply, Constant, Convert, Kernel, Require, Value
from erased.op_table import OPS

_COMPARED_LEVELS = 8


def ancestors(roots: Sequence[Value]) -> list[Value]:
    """Return all that `roots` depend on, themselves included, each after its arguments."""
    seen, pending = set(roots), list(roots)
    while pending:
        for arg in pending.pop().args:
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
    return sorted(seen, key=operator.attrgetter("serial"))


def are_same(a: Value, b: Value, levels: int = _COMPARED_LEVELS) -> bool:
    """Return whether two values are computed in the same way, looking back only a few levels."""
    return a is b or (
        levels > 0
        and (type(a), a.dtype, a.shape, a.detail()) == (type(b), b.dtype, b.shape, b.detail())
        and len(a.args) == len(b.args)
        and all(are_same(x, y, levels - 1) for x, y in zip(a.args, b.args, strict=True))
    )


def may_fail(value: Value) -> bool:
    """Return whether computing this one value can refuse the call, for the data that it meets."""
    match value:
        case Apply(op=op, args=(_, right)) if OPS[op].guard and value.dtype.kind in "iu":
            right = right.args[0] if isinstance(right, Convert) else right
            return not (isinstance(right, Constant) and (right.array > 0).all())
        case Kernel(primitive=primitive):
            return primitive.may_fail
    return isinstance(value, Require)
