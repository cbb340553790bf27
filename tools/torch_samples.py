"""Runs torch's own `OpInfo` samples through the backend, and compares each result with eager's.

python tools/torch_samples.py [--each COUNT] [NAME ...]
"""

import argparse
import collections
import itertools
import logging
import sys
import warnings

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from erased.integrations.pytorch import run
from erased.integrations.pytorch.backend import compile_graph
from erased.integrations.pytorch.rules import DECOMPOSITIONS, RULES
from erased.integrations.pytorch.rules.use import overloads

TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 4e-2, torch.float64: 1e-9, torch.int64: 0}
KNOWN = {*RULES, *DECOMPOSITIONS}
COPIES = {*overloads("clone detach ones_like")}  # which this tool adds


class LastLine(logging.Handler):
    """Keeps what the backend last logged."""

    text = ""

    def emit(self, record):
        """Take one line."""
        self.text = record.getMessage()


def graph_of(info, sample):
    """Return the ATen graph of the sample's results and gradients, and its inputs."""
    leaves, nest = tree_flatten(((sample.input, *sample.args), sample.kwargs))

    def function(*tensors):
        rest = iter(tensors)
        filled = [next(rest) if torch.is_tensor(x) else x for x in leaves]
        args, options = tree_unflatten(filled, nest)
        results = [x.clone() for x in tree_leaves(info(*args, **options)) if torch.is_tensor(x)]
        if ends := [x for x in results if x.requires_grad]:
            starts = [x for x in tensors if x.requires_grad]
            results += torch.autograd.grad(
                ends, starts, [*map(torch.ones_like, ends)], allow_unused=True
            )
        return [x for x in results if x is not None]

    tensors = [x for x in leaves if torch.is_tensor(x)]
    module, tensors = make_fx(function)(*tensors), [x.detach() for x in tensors]
    return make_fx(torch.func.functionalize(module))(*tensors), tensors


def outcome(info, sample, tolerance, log, reached):
    """Return what became of one sample."""
    try:
        module, tensors = graph_of(info, sample)
        expected = module(*[x.clone() for x in tensors])
    except Exception:
        return "not traced by torch"
    ops = {node.target for node in module.graph.nodes if node.op == "call_function"}
    is_random = any(torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()) for op in ops)
    if is_random or "empty" in info.name or not ops & KNOWN - COPIES:
        return "no rule"
    try:
        results = compile_graph(module, tensors)([x.clone() for x in tensors])
        for result, wanted in zip(results, expected, strict=True):
            allowed = max(tolerance, TOLERANCES.get(wanted.dtype, 2e-3))
            allowed *= wanted.is_floating_point()
            scale = wanted.double().nan_to_num(0, 0, 0).abs().max() if wanted.numel() else 1
            torch.testing.assert_close(
                result, wanted, rtol=allowed, atol=allowed * min(max(float(scale), 1), 16),
                equal_nan=True,
            )  # fmt: skip
    except Exception as error:
        print(f"WRONG {info.full_name} {sample.summary()}\n{error}\n")
        return "WRONG"
    reached |= {
        op for op in ops & KNOWN if f" {op.__name__.removesuffix('.default')} (" not in log.text
    }
    return "planned" if log.text.endswith("nothing") else "partly left to torch"


def main():
    """Print the counts, and return whether all is well."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--each", type=int, default=10, help="samples for each op and dtype")
    parser.add_argument("names", nargs="*")
    options = parser.parse_args()
    run.LEAST_OPS = 0
    warnings.simplefilter("ignore")
    logger, log = logging.getLogger("erased.torch"), LastLine()
    logger.addHandler(log)
    logger.setLevel(logging.INFO)
    tally, reached = collections.Counter(), set()
    for info in op_db:
        if options.names and info.name not in options.names:
            continue
        for dtype in [x for x in TOLERANCES if x in info.supported_dtypes("cpu")]:
            torch.manual_seed(0)
            counts = collections.Counter()
            has_grad = info.supports_autograd and dtype == torch.float32
            samples = info.sample_inputs("cpu", dtype, requires_grad=has_grad)
            for sample in itertools.islice(samples, options.each):
                counts[outcome(info, sample, TOLERANCES[dtype], log, reached)] += 1
                if counts["no rule"] == counts.total() > 3:
                    break
            tally += counts
    print(dict(tally), f"\n{len(reached)} of {len(KNOWN)} ops were planned; not these:")
    print(*sorted(map(str, KNOWN - reached)))
    return tally["planned"] and not tally["WRONG"]


if __name__ == "__main__":
    sys.exit(not main())
