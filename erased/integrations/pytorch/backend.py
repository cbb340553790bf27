"""The entry point that `torch.compile(backend="erased")` calls."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd

import erased as er
from erased.integrations.pytorch.report import Report
from erased.integrations.pytorch.rules import DECOMPOSITIONS
from erased.integrations.pytorch.run import with_runs


def backend(
    module: fx.GraphModule, examples: list[Any], options: dict[str, Any] | None = None, **_mode: Any
) -> Any:
    """Compile a model's forward graph at once, and its backward graph when that is first needed.

    With fixed sizes nothing is decomposed here, so what stays with torch keeps its own kernel. A
    decomposition may read sizes, and only torch's own tracing keeps those symbolic.

    The option "freeze" makes parameters constants, in graphs that need no gradient.
    """
    if unknown := set(options or ()) - {"freeze"}:
        raise er.InvalidValueError(f'erased has only the option "freeze"; got {sorted(unknown)}')
    is_symbolic = any(isinstance(x, torch.SymInt) for x in examples)
    inference = functools.partial(compile_graph, freezes=bool((options or {}).get("freeze")))
    return aot_autograd(
        fw_compiler=compile_graph, inference_compiler=inference,
        keep_inference_input_mutations=True, decompositions=DECOMPOSITIONS if is_symbolic else None,
    )(module, examples)  # fmt: skip


def compile_graph(
    module: fx.GraphModule, _examples: list[Any], freezes: bool = False
) -> Callable[[list[Any]], Any]:
    """Compile an ATen graph to a function of one list of arguments.

    The function empties the list, so that torch can free them.
    """
    report = Report(module.graph)
    forward = with_runs(module, report, {}, freezes)

    def compiled(arguments: list[Any]) -> Any:
        results = forward(*arguments)
        arguments.clear()
        if report.is_new:
            report.log()
        return results

    compiled._boxed_call = True  # type: ignore[attr-defined]
    return compiled
