"""The `Executor` protocol, with the types of its requests and replies."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from erased.dtypes import Array
from erased.errors import InvalidValueError
from erased.naming import public
from erased.ops.registry import Meta, as_metas


@public
@dataclass(frozen=True, eq=False)
class Request:
    """One op to run. `outputs` has the expected (shape, dtype) of each result.

    >>> er.Request("negate", [np.ones(2)], {}, [((2,), "f8")]).op
    'negate'
    """

    op: str
    inputs: Sequence[Any]
    attrs: Mapping[str, Any]
    outputs: Sequence[Meta]

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(self.inputs))
        object.__setattr__(self, "attrs", dict(self.attrs))
        object.__setattr__(self, "outputs", as_metas(self.outputs, "Request: outputs"))


@public
@dataclass(frozen=True)
class ExecutorCard:
    """Who an executor is, which ops it may accept, and the capability that using it needs.

    >>> er.ExecutorCard("gpu", "us", "local", {"add"}).capability is None
    True
    """

    name: str
    provider: str
    locality: str
    ops: Set[str]
    capability: str | None = None

    def __post_init__(self) -> None:
        texts = [self.name, self.provider, self.locality, self.capability or "", *self.ops]
        if isinstance(self.ops, str) or not all(isinstance(text, str) for text in texts):
            raise InvalidValueError(
                f"ExecutorCard needs strings, and a set of them for ops; got {self}"
            )
        object.__setattr__(self, "ops", frozenset(self.ops))


@public
@dataclass(frozen=True)
class Unsupported:
    """An executor's answer when it declines a request. The request has had no effect.

    >>> er.Unsupported("no float64 here").reason
    'no float64 here'
    """

    reason: str


@public
@dataclass(frozen=True)
class Flushed:
    """A receipt: the named executor has finished the `accepted` requests since its last flush.

    >>> er.CpuExecutor().flush().accepted
    0
    """

    executor: str
    accepted: int


@public
@runtime_checkable
class Executor(Protocol):
    """Runs requests on values of its own kind.

    >>> class Counting(er.CpuExecutor):
    ...     def execute(self, request):
    ...         print(request.op)
    ...         return super().execute(request)
    >>> er.trace(np.sqrt, 4.0).run(4.0, executor=Counting())
    convert
    sqrt
    array(2.)
    """

    @property
    def card(self) -> ExecutorCard:
        """The executor's name, the ops that it may accept, and the capability that it needs."""

    def execute(self, request: Request) -> tuple[Any, ...] | Unsupported:
        """Run the request and return its results, or return `Unsupported` to decline it."""

    def flush(self) -> Flushed:
        """Wait until every accepted request has finished."""

    def upload(self, array: Array) -> Any:
        """Convert an array to one of this executor's values."""

    def download(self, value: Any) -> Array:
        """Convert one of this executor's values to an ndarray."""
