"""Ops that need no rule, because torch can decompose them into ops that have one."""

from typing import Any

import torch
from torch._decomp import get_decompositions

from erased.integrations.pytorch.rules.use import overloads

DECOMPOSITIONS = get_decompositions(
    overloads(
        """
        addcdiv addcmul nan_to_num xlogy.Tensor logit frac repeat roll logsumexp
        _weight_norm_interface
        elu elu_backward leaky_relu leaky_relu_backward hardtanh_backward hardsigmoid
        hardsigmoid_backward hardswish hardswish_backward mish mish_backward softplus
        softplus_backward glu glu_backward gelu_backward silu_backward sigmoid_backward
        tanh_backward native_dropout_backward native_layer_norm_backward
        mse_loss mse_loss_backward smooth_l1_loss smooth_l1_loss_backward huber_loss
        huber_loss_backward binary_cross_entropy_with_logits nll_loss_forward nll_loss_backward
        """
    )
)
_WEIGHT_NORM = torch.ops.aten._weight_norm_interface.default
_decomposed_weight_norm = DECOMPOSITIONS[_WEIGHT_NORM]


def _weight_norm(v: Any, *others: Any) -> Any:
    """torch's decomposition takes a vector's norm, where eager mode takes each item's."""
    return NotImplemented if v.ndim == 1 else _decomposed_weight_norm(v, *others)


DECOMPOSITIONS[_WEIGHT_NORM] = _weight_norm
