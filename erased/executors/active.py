"""Which executor is in use, and the checks around each request."""

import contextlib
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from erased.errors import CapabilityError, InvalidValueError, UnsupportedOpError
from erased.executors.contract import Executor, ExecutorCard, Request, Unsupported
from erased.executors.cpu import CpuExecutor
from erased.naming import public
from erased.ops.registry import check_results

_DEFAULT: tuple[Executor, frozenset[str]] = (CpuExecutor(), frozenset())
_ACTIVE = ContextVar("erased.executor", default=_DEFAULT)


def _admit(executor: Executor, granted: frozenset[str]) -> Executor:
    if not isinstance(executor, Executor) or not isinstance(executor.card, ExecutorCard):
        raise InvalidValueError(
            f"an executor needs a card, execute, flush, upload and download; got {executor!r}"
        )
    card = executor.card
    if card.capability is not None and card.capability not in granted:
        raise CapabilityError(
            f"executor {card.name!r} needs the capability {card.capability!r}; got "
            f"{sorted(granted)}. Grant it with use_executor(executor, capabilities=...)"
        )
    return executor


@public
@contextlib.contextmanager
def use_executor(executor: Executor, capabilities: Iterable[str] = ()) -> Iterator[Executor]:
    """Within the block, and for this thread or task alone, `execute` and `Program.run` use
    `executor`. Its card's capability, if it has one, must be among `capabilities`.

    Raises `CapabilityError` if it is not.

    >>> with er.use_executor(er.CpuExecutor(er.ExecContext.serial())):
    ...     print(er.trace(np.sqrt, 4.0).run(4.0))
    2.0
    """
    granted = frozenset([capabilities] if isinstance(capabilities, str) else capabilities)
    token = _ACTIVE.set((_admit(executor, granted), granted))
    try:
        yield executor
    finally:
        _ACTIVE.reset(token)


def chosen(executor: Executor | None) -> Executor:
    """Return `executor`, checking that its capability is granted, or the active one if None."""
    active, granted = _ACTIVE.get()
    return active if executor is None else _admit(executor, granted)


def submit(executor: Executor, request: Request) -> tuple[Any, ...]:
    """Run a request and check its results. Raise if the executor declines: there is no fallback."""
    card = executor.card
    listed = isinstance(request.op, str) and request.op in card.ops
    results = executor.execute(request) if listed else Unsupported("it is not on the card")
    if isinstance(results, Unsupported):
        raise UnsupportedOpError(f"executor {card.name!r} declined {request.op}: {results.reason}")
    return check_results(results, request.outputs, f"{request.op} on executor {card.name!r}")


@public
def execute(request: Request) -> tuple[Any, ...]:
    """Run a request on the active executor, by default the CPU, and return its results.

    Raises `UnsupportedOpError` if the executor declines it.

    >>> er.execute(er.Request("negate", [np.ones(2)], {}, [((2,), "f8")]))
    (array([-1., -1.]),)
    """
    if not isinstance(request, Request):
        raise InvalidValueError(f"execute needs a Request; got {type(request).__name__}")
    return submit(chosen(None), request)
