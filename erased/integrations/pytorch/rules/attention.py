"""Attention and its gradient.

Query heads that share a key head are one more axis, so queries are (batch, key heads, group, rows,
width). The tiler keeps the scores of the forward pass within its tiles.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from erased import ops
from erased.integrations.pytorch.rules.products import sum_dtype
from erased.integrations.pytorch.rules.use import Declined, Use, along, cast, least, rule

_HEADS, _ROWS = ((0, 1), (0, 1)), 3
_CAUSAL_ROWS, _MOST_CAUSAL_BANDS = 64, 8  # a band of rows skips the keys that are after all of them
_BAND_SCORES, _MOST_BANDS = 1 << 21, 256  # the gradient stores the scores of one band at a time


def _product(a: Any, b: Any, contract: Any) -> Any:
    return ops.dot_general(a, b, contract, _HEADS, dtype=sum_dtype(a))


class _Attention:
    def __init__(
        self, use: Use, query: Any, key: Any, is_causal: bool, mask: Any, scale: float | None
    ) -> None:
        if key.shape[0] != query.shape[0]:
            raise Declined("its batches share keys")
        self.use, self.key, self.is_causal = use, key, is_causal
        self.scale = use.factor(query.shape[-1] ** -0.5 if scale is None else scale)
        self.query, self.mask = self.grouped(query), None
        if mask is not None:
            self.mask = self.grouped(ops.broadcast_to(mask, (*query.shape[:3], key.shape[2])))

    def grouped(self, x: Any) -> Any:
        """Split the axis of the query heads."""
        heads = self.key.shape[1]
        return ops.reshape(x, (x.shape[0], heads, x.shape[1] // heads, *x.shape[2:]))

    def bands(self, count: int) -> Iterator[tuple[int, int, int]]:
        """Yield the first row and the end of each band, and how many keys it attends to."""
        rows, keys = self.query.shape[_ROWS], self.key.shape[2]
        if self.is_causal and type(rows) is int:
            count = max(count, min(rows // _CAUSAL_ROWS, _MOST_CAUSAL_BANDS))
        cuts = [0, *[rows * n // count // 16 * 16 for n in range(1, count)], rows]
        for start, stop in itertools.pairwise(cuts):
            yield start, stop, least(stop, keys) if self.is_causal else keys

    def scores(self, start: int, stop: int, keys: int) -> Any:
        """Return a band's masked scores."""
        query, key = along(self.query, _ROWS, start, stop), along(self.key, 2, 0, keys)
        scores = _product(query, key, (4, 3)) * self.scale
        if self.mask is not None:
            scores = scores + self.use.factor(
                along(along(self.mask, _ROWS, start, stop), 4, 0, keys)
            )
        if not self.is_causal:
            return scores
        rows, columns = (self.use.builder.call("arange", n=n) for n in scores.shape[_ROWS:])
        rows, columns = (
            cast(x, scores.dtype if keys < 2**24 else x.dtype) for x in (rows + start, columns)
        )
        return ops.select(columns > rows[:, None], -math.inf, scores)


def _joined(bands: Any, shape: Any) -> Any:
    return ops.reshape(ops.concatenate(bands, _ROWS) if bands[1:] else bands[0], shape)


@rule("_scaled_dot_product_flash_attention_for_cpu")
def _attention(
    use: Use, query: Any, key: Any, value: Any, _dropout: float = 0, is_causal: bool = False,
    attn_mask: Any = None, scale: float | None = None,
) -> Any:  # fmt: skip
    """Return the attention and each row's log-sum-exp. A fully masked row gives zeros."""
    attention, results, logs = _Attention(use, query, key, is_causal, attn_mask, scale), [], []
    for start, stop, keys in attention.bands(1):
        scores = attention.scores(start, stop, keys)
        greatest = ops.reduce_max(scores, -1, True)
        greatest = ops.select(greatest == -math.inf, 0, greatest)
        weights = ops.exp(scores - greatest)
        total = ops.reduce_sum(weights, -1, True)
        total = ops.select(total == 0, 1, total)
        sums = _product(cast(weights, use.dtype), along(value, 2, 0, keys), (4, 2))
        results.append(sums * (1 / total))
        logs.append(greatest + ops.log(total))
    return _joined(results, use.shape), _joined(logs, query.shape[:-1])


@rule("_scaled_dot_product_flash_attention_for_cpu_backward")
def _attention_backward(
    use: Use, grad: Any, query: Any, key: Any, value: Any, result: Any, logs: Any, _dropout: float,
    is_causal: bool, attn_mask: Any = None, scale: float | None = None,
) -> Any:  # fmt: skip
    attention, count = _Attention(use, query, key, is_causal, attn_mask, scale), 1
    while math.prod(query.shape[:3]) * key.shape[2] > count * _BAND_SCORES:
        if count == _MOST_BANDS or 32 * count > query.shape[2]:
            break
        count *= 2
    means = ops.reduce_sum(use.factor(grad) * use.factor(result), -1, True)
    by_row = [*map(attention.grouped, (grad, means, logs[..., None])), attention.query]
    of_queries, of_key, of_value = [], 0, 0
    for start, stop, keys in attention.bands(count):
        grads, mean, log, queries = (along(x, _ROWS, start, stop) for x in by_row)
        weights = ops.exp(attention.scores(start, stop, keys) - log)
        slopes = weights * (_product(grads, along(value, 2, 0, keys), (4, 3)) - mean)
        weights, slopes = cast(weights, use.dtype), cast(slopes * attention.scale, use.dtype)
        of_queries.append(_product(slopes, along(key, 2, 0, keys), (4, 2)))
        parts = [_product(*pair, [(2, 3)] * 2) for pair in ((slopes, queries), (weights, grads))]
        if is_causal:
            parts = [ops.pad(x, 0, [0] * 4, [0, 0, key.shape[2] - keys, 0]) for x in parts]
        of_key, of_value = of_key + parts[0], of_value + parts[1]
    return _joined(of_queries, query.shape), of_key, of_value
