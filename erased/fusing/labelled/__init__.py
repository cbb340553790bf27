"""Work on pandas's and xarray's arrays, where their labels agree. Neither library is imported.

Both store attributes in every constructor, so their own code cannot fuse. Instead a call is made on
the bare ndarrays, and its result is wrapped by a constructor that neither copies nor reads it. The
library itself makes the call once on miniatures. That gives the result's name and attributes, and
the call is only taken if the values there agree too.
"""

from erased.fusing.labelled.calls import call_labelled

__all__ = ["call_labelled"]
