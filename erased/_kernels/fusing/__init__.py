"""The part of `erased.fusing` that runs for each step of a fused function.

| Modules | Job |
|---|---|
| `caller`, `signature` | A call of the decorated function: replay a plan, run the twin, or run plain |
| `guard`, `replay` | Skipping Python: the log of what a call read, and the plan that replaces it |
| `statements`, `calls`, `iteration`, `operators`, `attributes` | The entry points that twins call |
| `twins`, `rules` | The twin of a Python function, and what any other callable may do |
| `template`, `record`, `masks` | Putting one NumPy call on the tape |
| `tape`, `segment` | The pending work, and running it |
| `geometry`, `blocks`, `compress` | Where arrays lie, their memory, and copies through a mask |

It may import `_kernels.python`.
"""
