"""Whether a graph can be refused for its data, and so only after work has begun."""

from erased.graph.values import Apply, Constant, Convert, Kernel, Require, Value
from erased.op_table import OPS


def _is_positive(value: Value) -> bool:
    value = value.args[0] if isinstance(value, Convert) else value
    return isinstance(value, Constant) and bool((value.array > 0).all())


def may_fail(value: Value) -> bool:
    """Whether computing this one value can raise."""
    match value:
        case Apply(op=op) if OPS[op].guard and value.dtype.kind in "iu":
            return not _is_positive(value.args[1])
        case Kernel(primitive=primitive):
            return primitive.may_fail
    return isinstance(value, Require)
