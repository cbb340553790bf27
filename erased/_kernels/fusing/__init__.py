"""The part of `erased.fusing` that runs on every operation of a fused function.

| Modules | Job |
|---|---|
| `caller`, `signature` | A fused call: replay a plan, run the twin, or run the original |
| `strict_caller` | A strict call, which finds its plan by its arguments |
| `guard`, `replay` | Skipping Python: the log of what a call read, and the plan that replaces it |
| `entries`, `calls`, `iteration`, `operators`, `attributes` | The entry points that twins call |
| `twins`, `rules` | The twin of a Python function, and what any other callable may do |
| `numpy_calls`, `ledger` | Deciding whether to defer a NumPy call |
| `template`, `record`, `masks` | Recording a deferred call on the tape |
| `tape`, `segment` | The pending work, and running it |
| `thread`, `finalizers` | Flushing the tape before foreign code runs |
| `geometry`, `blocks`, `compress` | Overlap tests, the memory pool, and masked copies |

*Foreign* code is code that was not rewritten. To *flush* the tape is to run all its pending work;
to *settle* a value is to run the work that it depends on. An *atom* is an immutable value that
holds no array and runs no user code. A *private* object is one that no other thread can reach.

This package may import `_kernels.python`.
"""
