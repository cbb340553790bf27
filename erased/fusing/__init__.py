"""`er.fuse`: a function's twin puts its array work off, and that work runs in segments.

| Module | Job |
|---|---|
| `fuse` | The decorator |
| `source`, `rewriter`, `expressions`, `twins` | Finding a function's source, and making its twin |
| `effects`, `shortcuts`, `labelled` | Callables that can run without flushing pending work |
| `ndimage`, `filter_ops` | Shortcuts for SciPy's filters, and the stencils that they put off |
| `templates`, `recipes`, `miniature`, `segments` | What a NumPy call means, and a segment's plan |
| `one_plan`, `namespace`, `outside` | `strict=True` and `f.plan`, which trace on stand-ins |
| `explanation`, `profile` | `f.explain` and `f.profile` |

The code that runs on every operation is in `_kernels/fusing`, whose docstring defines some terms.
This package may import `tracing` and the layers below it.
"""

from erased._kernels.fusing.rules import HOOKS
from erased.fusing import effects, explanation, labelled, recipes, segments, twins

HOOKS.is_worth_rewriting, HOOKS.rewrite = twins.is_worth_rewriting, twins.twin_code
HOOKS.describe, HOOKS.compile = recipes.describe, segments.compile_segment
HOOKS.classify, HOOKS.labelled = effects.classify, labelled.call_labelled
HOOKS.name = explanation.name_of_call
effects.fill()
