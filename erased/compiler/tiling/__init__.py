"""The tiler, which runs several tasks a tile at a time, so that what they pass on stays in cache.

It asks each task one question, `needs`: which boxes of its operands does a box of its result read?

- `groups` finds the tasks that can share tiles, and the axes that their tiles can cut.
- `sizes` is the cost model, which picks a tile's lengths.
- `bounds` chains `needs` backwards from one tile of the result, and makes that tile's tasks.
- `loops` covers the result with tiles, and runs them in parallel, in sequence or in place.
- `feeding` lets a reduction drive the tiles, where those must cut the axes that it reduces.
- `tiler` is the pass.
"""
