"""Following NumPy code with stand-ins for its arrays: `trace`, and the rules that `fuse` shares.

It may import `program` and everything below.
"""
