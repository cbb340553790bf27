"""The backend of `torch.compile`. It uses only erased's public names, as any runtime could.

`backend` gets ATen graphs from torch. `partition` cuts each into runs (groups of nodes that erased
executes as one plan) and nodes that stay with torch. `lowering` and the `rules` plan a run for each
set of input layouts, and `replay` calls that plan through the C API, on torch's own threads and
memory.
"""
