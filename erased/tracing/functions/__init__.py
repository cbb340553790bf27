"""What NumPy's functions mean on traced arrays, in terms of `erased.ops`, by topic."""
