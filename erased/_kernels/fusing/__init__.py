"""The part of `erased.fusing` that runs for each step of a fused function.

| Modules | Job |
|---|---|
| `caller`, `signature` | A fused call: replay a plan, run the twin, or run plain |
| `strict_caller` | A strict call, which finds its plan by its arguments |
| `guard`, `replay` | Skipping Python: the log of what a call read, and the plan that replaces it |
| `entries`, `calls`, `iteration`, `operators`, `attributes` | What twins call |
| `twins`, `rules` | The twin of a Python function, and what any other callable may do |
| `numpy_calls`, `ledger` | Whether a NumPy call is put off |
| `template`, `record`, `masks` | Putting it on the tape |
| `tape`, `segment` | The pending work, and running it |
| `thread`, `finalizers` | Running it before any other code |
| `geometry`, `blocks`, `compress` | Where arrays lie, their memory, and copies through a mask |

It may import `_kernels.python`.
"""
