class Step:
    scratch_bytes: int
    cost: float
    label: str
    def explain(self, budget: int) -> str: ...
