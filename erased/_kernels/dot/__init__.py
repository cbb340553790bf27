"""Contractions, on erased's own kernel or on BLAS. They may import `runtime` and `move`."""
