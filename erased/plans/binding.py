"""Lets a plan class's constructor bind what it has seen before, and take free extents."""

import copy
import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from erased._kernels.python.binder import ROLES
from erased._kernels.python.cache import PLANS
from erased._kernels.python.plan import Plan
from erased._kernels.python.recorder import late
from erased._kernels.runtime.extent import Extent
from erased.checks import binding_role
from erased.dims import has_dims, resolve
from erased.errors import ShapeError
from erased.free_extents import Unknowns, as_declared, check_outputs, explored, freed, is_free
from erased.layout import Layout, layout_of

Constructor = TypeVar("Constructor", bound=Callable[..., None])


class _Declared(Exception):
    """Ends a constructor's run on unknown extents. It has a name, the inputs and the outputs."""


def declare(name: str, inputs: Sequence[Layout], outputs: Sequence[Layout]) -> None:
    """A constructor calls this once it has checked all, and before it plans any step."""
    for layout in (*inputs, *outputs):
        if any([type(n) is Extent and type(n.recording) is Unknowns for n in layout.shape]):
            raise _Declared(name, inputs, outputs)


def _mapped(function: Callable[[Any], Any], operands: Any) -> Any:
    """Apply `function` to an operand, or to each of a tuple or list of them."""
    if isinstance(operands, tuple | list):
        return tuple([_mapped(function, x) for x in operands])
    return operands if operands is None else function(operands)


class _Constructor:
    """The arguments of one call of a constructor, with a layout for each operand."""

    def __init__(self, init: Callable[..., None], args: Any, named: Any) -> None:
        self.init, self.bound = init, inspect.signature(init).bind(None, *args, **named)
        self.inputs: list[Layout] = []
        self.out = _mapped(self._layout, self.bound.arguments.pop("out", None))
        self._operands = [x for x in self.bound.arguments if _role(init, x) == ROLES["operands"]]
        for name in self._operands:
            self.bound.arguments[name] = _mapped(self._layout, self.bound.arguments[name])
            _mapped(self.inputs.append, self.bound.arguments[name])
        self.bound.arguments = copy.deepcopy(self.bound.arguments)  # each compile reads them again

    def _layout(self, operand: Any) -> Layout:
        where = self.init.__qualname__.partition(".")[0]
        return operand if type(operand) is Layout else layout_of(operand, f"{where}: an operand")

    def construct(self, plan: Plan, inputs: Sequence[Layout], out: Any) -> Plan:
        """Run the constructor on other operands, with each `dim` worked out for those."""
        rest, given = iter(inputs), self.bound.arguments
        values = {
            name: _mapped(lambda _: next(rest), x) if name in self._operands else resolve(x, inputs)
            for name, x in given.items()
        }
        call = inspect.BoundArguments(self.bound.signature, values)
        self.init(plan, *call.args[1:], **call.kwargs, out=out)
        return plan


def _plan_freely(plan: Plan, arguments: _Constructor) -> None:
    """Check the arguments as far as the known extents allow, and leave the steps to each call."""
    kind, unknowns, frees = type(plan), Unknowns(), list[bool]()
    _mapped(lambda x: frees.append(is_free(x)), arguments.out)
    out = None if any(frees) else arguments.out
    samples = [unknowns.sampled(x) for x in arguments.inputs]
    sampled_out = _mapped(unknowns.sampled, arguments.out)
    try:
        explored(unknowns, lambda: arguments.construct(plan, samples, sampled_out))
    except _Declared as declared:
        name, inputs, outputs = declared.args
        unsure = unknowns.coincidences()
        inputs, outputs = [freed(x) for x in inputs], [freed(x, unsure) for x in outputs]
    else:
        return  # nothing was free, but an attribute had a `dim`

    def build(_: None, operands: Sequence[Any], dests: Any, __: None) -> Plan:
        wheres = [f"{name}: input {n}" for n in range(len(inputs))]
        layouts = list(map(as_declared, map(layout_of, operands, wheres), inputs, wheres))
        bound = late(kind.__new__, kind)
        arguments.construct(bound, layouts, out if dests is None else dests)
        if arguments.out is not None:
            late(check_outputs, bound, arguments.out, name)
        return bound

    named = {**arguments.bound.kwargs, "out": arguments.out}
    plan._prepare_free(name, arguments.bound.args[1:], named, inputs, outputs, build)


@functools.cache
def _role(init: Callable[..., None], name: str) -> int:
    """An operand is annotated as `Any`, since it may be an array of any library."""
    is_operand = init.__annotations__.get(name) in (Any, Sequence[Any]) and name != "dtype"
    return ROLES["operands"] if is_operand else binding_role(name)


def bindable(init: Constructor) -> Constructor:
    """Decorate the `__init__` of a plan class, which must call `declare`."""
    parameters = list(inspect.signature(init).parameters.values())[1:]
    positional = [x.name for x in parameters if x.kind != x.KEYWORD_ONLY]

    @functools.lru_cache(64)
    def roles_of(count: int, names: tuple[str, ...]) -> tuple[int, ...]:
        given = [positional[min(n, len(positional) - 1)] for n in range(count)]
        return ROLES["fixed"], *[_role(init, name) for name in (*given, *names)]

    def build(plan: Plan, names: tuple[str, ...], *values: Any) -> Plan:
        count = len(values) - len(names)
        init(plan, *values[:count], **dict(zip(names, values[count:], strict=True)))
        return plan

    @functools.wraps(init)
    def __init__(plan: Plan, *args: Any, **named: Any) -> None:
        names, values = tuple(named), (*args, *named.values())
        try:
            PLANS.bind(build, plan, (names, *values), roles_of(len(args), names))
            if plan._unload_to_tile():
                init(plan, *args, **named)
            return
        except ShapeError:
            if not has_dims(values, is_free):
                raise
        _plan_freely(plan, _Constructor(init, args, named))

    return cast(Constructor, __init__)
