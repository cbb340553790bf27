"""Matrix products, and attention."""

import math
from typing import Any

import torch

from erased import ops
from erased.integrations.pytorch.rules.use import Declined, Use, cast, rule, widened

# Attention with more scores than this stays with torch, whose kernel never stores them all.
_MOST_SCORES = 1 << 22
# CPU features that multiply halves natively, which torch uses and erased does not.
_HALF_UNITS = {
    "bfloat16": ("avx512_bf16", "amx_bf16", "bf16"),
    "float16": ("avx512_fp16", "amx_fp16", "fp16_arith"),
}


def _product(a: Any, b: Any) -> Any:
    """Multiply vectors, matrices or equal stacks of matrices. Halves give a float32 result."""
    if any(map(torch.cpu.get_capabilities().get, _HALF_UNITS.get(a.dtype.name, ()))):
        raise Declined(f"torch has this CPU's own {a.dtype} products")
    stack = range(a.ndim - 2)
    return ops.dot_general(a, b, (-1, -min(2, b.ndim)), (stack, stack), dtype=widened(a.dtype))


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


@rule("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    use: Use, query: Any, key: Any, value: Any, _dropout: float = 0, is_causal: bool = False,
    attn_mask: Any = None, scale: float | None = None,
) -> Any:  # fmt: skip
    """Return the attention and each row's log-sum-exp. A fully masked row gives zeros."""
    if math.prod(query.shape[:-1]) * key.shape[-2] > _MOST_SCORES:
        raise Declined("its scores would not stay in cache")
    if key.shape[:2] != query.shape[:2] or value.shape[:2] != query.shape[:2]:
        raise Declined("its heads share keys")
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = _product(query, ops.transpose(key, (0, 1, 3, 2))) * use.factor(scale)
    if attn_mask is not None:
        scores = scores + use.factor(attn_mask)
    if is_causal:
        rows, columns = (
            use.builder.call("iota", shape=scores.shape[2:], dtype="int32", axis=n) for n in (0, 1)
        )
        scores = ops.select(columns > rows, -math.inf, scores)
    greatest = ops.reduce_max(scores, -1, True)
    greatest = ops.select(greatest == -math.inf, 0, greatest)
    weights = ops.exp(scores - greatest)
    total = ops.reduce_sum(weights, -1, True)
    total = ops.select(total == 0, 1, total)
    result = _product(cast(weights * (1 / total), use.dtype), value)
    return result, ops.reshape(greatest + ops.log(total), query.shape[:-1])
