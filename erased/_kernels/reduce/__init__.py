"""Reductions, arg-reductions and scans. They may import `runtime`, `move` and `elementwise`."""
