class Step:
    scratch_bytes: int
    cost: float
    label: str
    is_outermost: bool
    def summation_order(self) -> object: ...
    def explain(self, budget: int) -> str: ...
