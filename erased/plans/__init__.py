"""Plan classes: each checks dtype and geometry, then lowers to kernel steps."""
