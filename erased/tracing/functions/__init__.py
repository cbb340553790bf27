"""What NumPy's functions mean on traced arrays, in terms of `erased.ops`, by topic."""

from erased.tracing.functions import arithmetic, assembly, reductions, shapes, subscripts, ufuncs  # noqa: F401
