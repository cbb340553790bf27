"""Programs: lists of instructions that run op by op, on `executors`, or compile to one plan."""
