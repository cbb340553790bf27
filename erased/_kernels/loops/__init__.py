"""Inner loops, built once for each SIMD level. Each module's `LOOPS` maps names to addresses."""
