"""Matrix products."""

from typing import Any

import torch

from erased import ops
from erased.integrations.pytorch.rules.use import Declined, Use, cast, rule, widened

# CPU features that multiply halves natively, which torch uses and erased does not.
_HALF_UNITS = {
    "bfloat16": ("amx_bf16", "bf16"),
    "float16": ("avx512_fp16", "amx_fp16", "fp16_arith"),
}


def sum_dtype(factor: Any) -> Any:
    """Return the dtype of a product's sums, or raise `Declined` if torch's would be quicker."""
    if any(map(torch.cpu.get_capabilities().get, _HALF_UNITS.get(factor.dtype.name, ()))):
        raise Declined(f"torch has this CPU's own {factor.dtype} products")
    return widened(factor.dtype)


def _product(a: Any, b: Any) -> Any:
    """Multiply vectors, matrices or equal stacks of matrices. Halves give a float32 result."""
    stack = range(a.ndim - 2)
    return ops.dot_general(a, b, (-1, -min(2, b.ndim)), (stack, stack), dtype=sum_dtype(a))


rule("mm bmm mv dot")(lambda _, a, b: _product(a, b))


@rule("addmm baddbmm addmv")
def _add_product(use: Use, bias: Any, a: Any, b: Any, beta: Any = 1, alpha: Any = 1) -> Any:
    """Return `beta * bias + alpha * (a @ b)`. A term scaled by zero must not pass on its NaNs."""
    if alpha == 0:
        raise Declined("its alpha is zero")
    product = _product(a, b) if alpha == 1 else _product(a, b) * use.factor(alpha)
    if beta == 0:
        return product
    return product + (use.operand(bias) if beta == 1 else use.operand(bias) * use.factor(beta))


@rule("_int_mm")
def _integer_product(use: Use, a: Any, b: Any) -> Any:
    return ops.matmul(cast(a, use.dtype), cast(b, use.dtype))


@rule("_weight_int8pack_mm")
def _quantised_product(use: Use, x: Any, weights: Any, scales: Any) -> Any:
    return ops.dot_general(use.factor(x), use.factor(weights), (1, 1)) * use.factor(scales)
