"""Following NumPy code with stand-ins for its arrays: `trace`, and `fuse` on top of it.

It may import `program` and everything below.
"""
