"""Programs: lists of instructions, written or traced, that run op by op or as one plan."""
