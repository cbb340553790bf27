"""Programs: lists of instructions, which run op by op, compile to one plan, or come from a
trace."""
