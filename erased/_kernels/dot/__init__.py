"""The kernel for batches of matrix products. It may import `runtime`."""
