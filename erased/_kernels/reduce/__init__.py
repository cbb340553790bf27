"""Reductions, arg-reductions and scans. They may import `runtime` and `move`."""
