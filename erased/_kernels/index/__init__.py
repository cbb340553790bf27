"""The kernels whose addresses come from indices. They may import `runtime` and `move`."""
