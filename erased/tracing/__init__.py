"""Tracing of NumPy code on stand-ins for its arrays: `trace`, and the rules that `fuse` shares.

This package may import `program` and every layer below it.
"""
