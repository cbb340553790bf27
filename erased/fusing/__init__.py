"""`er.fuse`: a function's twin puts its array work off, and that work runs in segments.

| Module | Job |
|---|---|
| `fuse` | The decorator |
| `source`, `rewriter`, `expressions`, `twins` | Finding a function's source, and making its twin |
| `effects`, `shortcuts`, `labelled` | The table of what is known not to need pending work |
| `templates`, `recipes`, `miniature`, `segments` | What a NumPy call means, and a segment's plan |
| `one_plan`, `namespace`, `outside` | `strict=True` and `f.plan`, which trace on stand-ins |
| `explanation`, `profile` | `f.explain` and `f.profile` |

What runs at each step of a call is in `_kernels/fusing`. It may import `tracing` and all below.
"""

from erased._kernels.fusing.rules import HOOKS
from erased.fusing import effects, explanation, labelled, recipes, segments, twins

HOOKS.is_worth_rewriting, HOOKS.rewrite = twins.is_worth_rewriting, twins.twin_code
HOOKS.describe, HOOKS.compile = recipes.describe, segments.compile_segment
HOOKS.classify, HOOKS.labelled = effects.classify, labelled.call_labelled
HOOKS.name = explanation.name_of_call
effects.fill()
