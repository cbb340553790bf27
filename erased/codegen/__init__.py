"""Machine code for formulas. A formula goes down this list:

- `stages` says which of its operations make one loop, and which stay with block loops.
- `lowering`, with `conversions`, `integers` and `maths`, says each in the operations of `vectors`.
- `memory` adds the loads and the stores.
- `registers` orders the operations, and gives them registers.
- `loop` unrolls them, and adds the loops over rows and elements.
- A `target` encodes the instructions: `avx2` and `avx512`, over `x86`, or `neon`.
"""
