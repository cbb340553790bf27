"""Machine code for formulas. A formula goes down this list:

- `stages` says which of its operations make one loop, and which stay with block loops.
- `lowering`, with `conversions`, `integers`, `maths` and `lookups`, says each in `vectors`.
- `memory` adds the loads and the stores.
- `registers` orders the operations, and gives them registers.
- `loop` unrolls them, and adds the loops over rows and elements.
- `folding` makes loops that give their values to a reduction, and do not store them.
- A `target` encodes the instructions: `avx2` and `avx512`, over `x86`, or `neon`.
"""
