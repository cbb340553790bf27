"""The executor that runs `erased.ops`."""

import threading
from typing import Any

from erased._kernels.python.arrays import as_ndarray
from erased.context import ExecContext
from erased.dtypes import Array
from erased.executors.contract import ExecutorCard, Flushed, Request, Unsupported
from erased.naming import public
from erased.ops.definition import DEFINITIONS
from erased.ops.intake import as_plannable


@public
class CpuExecutor:
    """Runs each request at once, on ndarrays, within `ctx`.

    Raises `UnsupportedOpError` for an op that it lacks, when used through `Program.run`.

    >>> program = er.trace(np.negative, np.ones(2))
    >>> program.run(np.ones(2), executor=er.CpuExecutor(er.ExecContext.serial()))
    array([-1., -1.])
    """

    def __init__(self, ctx: ExecContext | None = None) -> None:
        self._ctx, self._accepted, self._lock = ctx, 0, threading.Lock()
        self._card = ExecutorCard("cpu", "erased", "local", frozenset())

    @property
    def card(self) -> ExecutorCard:
        """The executor's card, which lists every op, including those that users register."""
        if len(self._card.ops) != len(DEFINITIONS):
            self._card = ExecutorCard("cpu", "erased", "local", frozenset(DEFINITIONS))
        return self._card

    def execute(self, request: Request) -> tuple[Any, ...] | Unsupported:
        """Run the request at once, and return its results as a tuple."""
        if request.op not in DEFINITIONS:
            return Unsupported(f"{request.op!r} is not an op")
        results = DEFINITIONS[request.op].run(request.inputs, request.attrs, None, self._ctx)
        with self._lock:
            self._accepted += 1
        return results if isinstance(results, tuple) else (results,)

    def flush(self) -> Flushed:
        """Report how many requests have run since the last flush. None is ever pending."""
        with self._lock:
            accepted, self._accepted = self._accepted, 0
        return Flushed(self._card.name, accepted)

    def upload(self, array: Any) -> Array:
        """Return the array as an ndarray, copying it only if it is misaligned or byte-swapped."""
        return as_plannable(array, "CpuExecutor.upload: array", self._ctx)

    def download(self, value: Any) -> Array:
        """Return the value as an ndarray."""
        return as_ndarray(value, "CpuExecutor.download: value")
