"""Index arithmetic, with no data: boxes of indices, and the affine maps that views are."""
