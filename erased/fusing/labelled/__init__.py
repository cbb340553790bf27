"""Fuses work on pandas and xarray arrays whose labels agree. Neither library is imported.

Both store attributes in every constructor, which flushes the tape, so their own code cannot fuse.
Instead the call runs on the underlying ndarrays, and its result is wrapped by a constructor that
neither copies nor reads it. The library itself runs the call once on miniatures (tiny operands).
That gives the result's name and attributes, and the call is fused only if the values agree too.
"""

from erased.fusing.labelled.calls import call_labelled

__all__ = ["call_labelled"]
