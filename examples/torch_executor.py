"""An executor that runs a program on PyTorch tensors, and declines what it lacks."""

import numpy as np
import torch

import erased as er

UNARY = {
    "negate": torch.neg,
    "abs": torch.abs,
    "exp": torch.exp,
    "log": torch.log,
    "sqrt": torch.sqrt,
    "tanh": torch.tanh,
}
BINARY = {
    "add": torch.add,
    "subtract": torch.sub,
    "multiply": torch.mul,
    "divide": torch.div,
    "maximum": torch.maximum,
    "matmul": torch.matmul,
}
REDUCTIONS = {"reduce_sum": torch.sum, "reduce_max": torch.amax}


class TorchExecutor:
    """Float arithmetic, matrix products and two reductions, on one device."""

    def __init__(self, device="cpu"):
        self.card = er.ExecutorCard("torch", "PyTorch", device, {*UNARY, *BINARY, *REDUCTIONS})
        self.device, self.accepted = device, 0

    def execute(self, request):
        """The results, or why not."""
        ((_, dtype),) = request.outputs
        if dtype not in (np.float32, np.float64):
            return er.Unsupported(f"only float32 and float64 results; got {dtype}")
        if request.attrs.get("axes") == ():
            return er.Unsupported("PyTorch reads no axes as all axes")
        # The two libraries promote differently, so the request's dtype decides.
        tensors = [tensor.to(getattr(torch, dtype.name)) for tensor in request.inputs]
        self.accepted += 1
        if request.op in REDUCTIONS:
            axes = () if request.attrs.get("axes") is None else request.attrs["axes"]
            return (REDUCTIONS[request.op](*tensors, axes, bool(request.attrs.get("keepdims"))),)
        return ((UNARY | BINARY)[request.op](*tensors),)

    def flush(self):
        """PyTorch orders a download after the work that it needs, so this only counts."""
        accepted, self.accepted = self.accepted, 0
        return er.Flushed(self.card.name, accepted)

    def upload(self, array):
        """A copy on the device."""
        return torch.from_numpy(er.ops.copy(array)).to(self.device)

    def download(self, value):
        """An ndarray."""
        return value.cpu().numpy()


def classify(x, weights):
    """A dense layer and a softmax."""
    logits = np.tanh(x @ weights) * 4
    e = np.exp(logits - logits.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x, weights = rng.random((8, 16), "f4"), rng.random((16, 4), "f4")
    with er.use_executor(TorchExecutor()):
        np.testing.assert_allclose(
            er.trace(classify, x, weights).run(x, weights), classify(x, weights), rtol=1e-5
        )
        print("PyTorch's result matches NumPy's")
        try:
            er.trace(np.negative, np.arange(3)).run(np.arange(3))
        except er.UnsupportedOpError as error:
            print(error)
