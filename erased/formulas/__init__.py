"""Element-wise formulas as typed SSA lists (`ir`), the `passes` over them, and the names of the
inner `loops` that do their operations. Back ends only read a formula."""
