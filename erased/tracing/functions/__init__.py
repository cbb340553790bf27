"""What NumPy's functions mean on stand-ins, in terms of `erased.ops`, by topic."""

from erased.tracing.functions import (  # noqa: F401
    arithmetic,
    assembly,
    creation,
    differences,
    float_parts,
    missing_values,
    ordering,
    products,
    reductions,
    shapes,
    subscripts,
    ufunc_methods,
    ufuncs,
)
