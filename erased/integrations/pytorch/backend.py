"""What torch calls: the entry point named "erased"."""

from collections.abc import Callable
from typing import Any

from torch import fx
from torch._dynamo.backends.common import aot_autograd

from erased.integrations.pytorch.report import Report
from erased.integrations.pytorch.run import with_runs


def backend(module: fx.GraphModule, examples: list[Any], **_options: Any) -> Any:
    """Compiles a model's forward graph now, and its backward graph when that is first needed.

    Nothing is decomposed here, so what stays with torch keeps its own kernel.
    """
    return aot_autograd(fw_compiler=compile_graph, keep_inference_input_mutations=True)(
        module, examples
    )


def compile_graph(module: fx.GraphModule, _examples: list[Any]) -> Callable[[list[Any]], Any]:
    """A function of a list of arguments, which it empties so that torch can free them."""
    report = Report(module.graph)
    forward = with_runs(module, report, {})

    def compiled(arguments: list[Any]) -> Any:
        results = forward(*arguments)
        arguments.clear()
        if report.is_new:
            report.log()
        return results

    compiled._boxed_call = True  # type: ignore[attr-defined]
    return compiled
