"""The public plan classes, each thin over a rule of `lowering`, which is all that they import."""
