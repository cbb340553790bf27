"""What ATen's ops mean in terms of `erased.ops`, by topic. `use.py` says what a rule is."""

from erased.integrations.pytorch.rules import (  # noqa: F401  (they register their rules)
    activations,
    attention,
    convolutions,
    indexing,
    norms,
    ordering,
    pointwise,
    pooling,
    products,
    reductions,
    shapes,
)
from erased.integrations.pytorch.rules.decompositions import DECOMPOSITIONS
from erased.integrations.pytorch.rules.use import RULES

__all__ = ["DECOMPOSITIONS", "RULES"]
