"""The backend of `torch.compile`. It uses only erased's public names, as any runtime could.

`backend` gets ATen graphs from torch, and `partition` cuts each into runs and what stays with
torch. A `run` is planned for each set of layouts by `lowering` and the `rules`, and `replay` calls
that plan through the C API, on torch's own threads and memory.
"""
